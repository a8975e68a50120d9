import * as kinds from "../../core/k8s/kinds.js";
import type { TypeRef } from "../../core/k8s/object.js";
import type { Route } from "./paths.js";

/** Every server since Kubernetes 1.16 has these, so a call on one needs no discovery. */
const ALWAYS_SERVED = [
  kinds.NAMESPACE,
  kinds.SECRET,
  kinds.CONFIG_MAP,
  kinds.SERVICE,
  kinds.SERVICE_ACCOUNT,
  kinds.PVC,
  kinds.VOLUME,
  kinds.POD,
  kinds.EVENT,
  kinds.DEPLOYMENT,
  kinds.REPLICA_SET,
  kinds.STATEFUL_SET,
  kinds.DAEMON_SET,
  kinds.JOB,
  kinds.ROLE,
  kinds.CLUSTER_ROLE,
  kinds.ROLE_BINDING,
  kinds.CLUSTER_ROLE_BINDING,
  kinds.CRD,
  kinds.API_SERVICE,
  kinds.VALIDATING_WEBHOOK,
  kinds.MUTATING_WEBHOOK,
  kinds.LEASE,
];

export function builtInRoute(type: TypeRef): Route {
  return { ...type, plural: `${type.kind.toLowerCase()}s`, namespaced: !kinds.isKnownClusterScoped(type) };
}

const KNOWN_ROUTES: readonly Route[] = ALWAYS_SERVED.map(builtInRoute);

export function knownRoute({ apiVersion, kind }: TypeRef): Route | undefined {
  return KNOWN_ROUTES.find((route) => route.kind === kind && route.apiVersion === apiVersion);
}
