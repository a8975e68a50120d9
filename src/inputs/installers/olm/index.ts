import * as kinds from "../../../core/k8s/kinds.js";
import { CSV, SUBSCRIPTION } from "../../../core/k8s/kinds.js";
import { stringAt } from "../../../core/primitives/json.js";
import { ifAllowed, ReadError } from "../../../core/release/cluster-reader.js";
import { type Installer, ownerNamed } from "../installer.js";

/** What OLM makes for a ClusterServiceVersion and labels as that one's. */
const NAMESPACED = [
  kinds.DEPLOYMENT,
  kinds.SERVICE,
  kinds.SERVICE_ACCOUNT,
  kinds.SECRET,
  kinds.CONFIG_MAP,
  kinds.ROLE,
  kinds.ROLE_BINDING,
];
const CLUSTER_WIDE = [
  kinds.CLUSTER_ROLE,
  kinds.CLUSTER_ROLE_BINDING,
  kinds.VALIDATING_WEBHOOK,
  kinds.MUTATING_WEBHOOK,
  kinds.API_SERVICE,
];

export const olm: Installer = {
  tool: "olm",
  title: "OLM",
  noun: "OLM's ClusterServiceVersion",
  recognize(live) {
    const { labels = {}, annotations = {}, namespace } = live.metadata;
    if (labels["olm.owner"] && (labels["olm.owner.kind"] ?? CSV.kind) === CSV.kind)
      return { name: labels["olm.owner"], namespace: labels["olm.owner.namespace"] ?? namespace };
    const owner = ownerNamed(live, CSV);
    if (owner) return { name: owner, namespace };
    // A CRD has no owner, since it outlives its operator.
    const alongside = Object.keys(annotations).find((key) =>
      key.startsWith("operatorframework.io/installed-alongside-"),
    );
    const [beside, name] = (alongside ? annotations[alongside] : undefined)?.split("/") ?? [];
    if (beside && name) return { name, namespace: beside };
    const isMarked = Object.keys(labels).some(
      (key) => key === "olm.managed" || key.startsWith("operators.coreos.com/"),
    );
    return isMarked ? {} : undefined;
  },
  isExclusive: true,
  keepsList: true,
  prunes: true,
  settingsAdvice: "OLM may undo that: set it in the Subscription's spec.config.",
  async howToStop({ name, namespace }, cluster) {
    // OLM's label alone stays on a CRD long after its operator has gone.
    if (!name || !namespace) return [];
    const [csv, subscriptions] = await Promise.all([
      cluster.get({ ...CSV, namespace, name }, { metadataOnly: true }),
      cluster.list({ ...SUBSCRIPTION, namespace }),
    ]);
    if (csv instanceof ReadError) return csv;
    const removal = csv ? [`kubectl delete clusterserviceversion ${name} -n ${namespace} --cascade=orphan`] : [];
    if (subscriptions instanceof ReadError) return csv ? removal : subscriptions;
    return subscriptions
      .filter((each) => ["installedCSV", "currentCSV"].some((field) => stringAt(each, "status", field) === name))
      .map(({ metadata }) => `kubectl delete subscriptions.operators.coreos.com ${metadata.name} -n ${namespace}`)
      .concat(removal);
  },
  findInstalled: async (survey) => (await import("./installed.js")).findOperators(survey),
  async listObjects({ name, namespace }, cluster) {
    const query = {
      labels: { matchLabels: { "olm.owner": name, "olm.owner.namespace": namespace } },
      metadataOnly: true,
    };
    const collections = [...NAMESPACED.map((type) => ({ ...type, namespace })), ...CLUSTER_WIDE];
    const lists = await Promise.all(collections.map((collection) => cluster.list(collection, query)));
    return lists.flatMap((list) => ifAllowed(list) ?? []);
  },
};
