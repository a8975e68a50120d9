import * as kinds from "../../../core/k8s/kinds.js";

/**
 * The kinds that OLM installs by kind alone, through a typed client. It finds any other by its group and version, and
 * tells a CRD's two forms apart by them, so a bundle that leaves those out fails under OLM too.
 */
const BY_KIND_ALONE = [
  kinds.SERVICE,
  kinds.SERVICE_ACCOUNT,
  kinds.SECRET,
  kinds.CONFIG_MAP,
  kinds.ROLE,
  kinds.ROLE_BINDING,
  kinds.CLUSTER_ROLE,
  kinds.CLUSTER_ROLE_BINDING,
];

/** The `apiVersion` of a bundle's object that states none. */
export function usualVersionOf(kind: string): string | undefined {
  return BY_KIND_ALONE.find((type) => type.kind === kind)?.apiVersion;
}
