import { CONFIG_MAP, EVENT, isKind, SERVICE, SERVICE_ACCOUNT } from "../../core/k8s/kinds.js";
import { groupKindOf, type KubeObject } from "../../core/k8s/object.js";
import { objectAt, valueAt } from "../../core/primitives/json.js";
import { isDumped } from "./server-fields.js";

/** They hold one cluster's authorities, and its controllers undo any other content. */
const AUTHORITY_MAPS = new Set(["kube-root-ca.crt", "openshift-service-ca.crt"]);
const ACCOUNT_SETTINGS = [
  ["imagePullSecrets"],
  ["automountServiceAccountToken"],
  ["metadata", "labels"],
  ["metadata", "annotations"],
];

const placeOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

/** Tells the dumped objects that every cluster makes for itself, and that name no owner. */
export function clusterMadeRule(objects: readonly KubeObject[]): (object: KubeObject) => boolean {
  const selecting = new Set(
    objects.filter((each) => isKind(each, SERVICE) && objectAt(each, "spec", "selector")).map(placeOf),
  );
  return (object) => {
    if (!isDumped(object)) return false;
    const [{ name }, kind] = [object.metadata, groupKindOf(object)];
    const isApiServer = placeOf(object) === "default/kubernetes";
    if (isKind(object, CONFIG_MAP)) return AUTHORITY_MAPS.has(name);
    if (isKind(object, SERVICE_ACCOUNT))
      return name === "default" && ACCOUNT_SETTINGS.every((path) => valueAt(object, ...path) === undefined);
    if (kind === "Endpoints") return isApiServer || selecting.has(placeOf(object));
    if (isKind(object, SERVICE) || kind === "EndpointSlice.discovery.k8s.io") return isApiServer;
    return isKind(object, EVENT) || kind === "Event.events.k8s.io";
  };
}
