import { ReadError } from "../../../core/release/cluster-reader.js";
import { type Installer, ownerNamed } from "../installer.js";

const EXTENSION = { apiVersion: "olm.operatorframework.io/v1", kind: "ClusterExtension" };

export const olmV1: Installer = {
  tool: "olm-v1",
  title: "OLM",
  noun: "OLM's ClusterExtension",
  recognize(live) {
    const name = live.metadata.labels?.["olm.operatorframework.io/owner-name"] ?? ownerNamed(live, EXTENSION);
    return name ? { name } : undefined;
  },
  isExclusive: true,
  prunes: true,
  publicName: "olm",
  findInstalled: async (survey) => (await import("./installed.js")).findExtensions(survey, EXTENSION),
  async howToStop({ name = "" }, cluster) {
    const extension = await cluster.get({ ...EXTENSION, name }, { metadataOnly: true });
    if (extension instanceof ReadError) return extension;
    return extension ? [`kubectl delete clusterextension ${name} --cascade=orphan`] : [];
  },
};
