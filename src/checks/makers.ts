import { isJsonObject, isList } from "../model/json.js";
import { isBuiltIn } from "../model/kinds.js";
import { groupOf, type KubeObject, type Ref } from "../model/object.js";
import { isWorkload } from "../model/workload.js";
import { allows, Policy } from "./permissions/policy.js";
import { resourceOf } from "./permissions/resources.js";
import type { Upgrade } from "./rule.js";
import { accountOf } from "./workloads.js";

const OPENSHIFT_CERTIFICATE = /^service\.(?:alpha|beta)\.openshift\.io\/serving-cert-secret-name$/;

function mentions(value: unknown, text: string): boolean {
  if (isList(value)) return value.some((item) => mentions(item, text));
  return isJsonObject(value) ? mentions(Object.values(value), text) : value === text;
}

/** Whether the release asks a controller for the object: a Certificate for its Secret, or a Service on OpenShift. */
export function isOrdered(ref: Ref, { release, facts }: Upgrade): boolean {
  const mayBeOpenShift =
    facts.apis?.resources.some(({ apiVersion }) => groupOf(apiVersion).endsWith(".openshift.io")) ?? true;
  return release.manifests.some(({ object }) => {
    const { name, namespace = ref.namespace, annotations = {} } = object.metadata;
    if (namespace !== ref.namespace) return false;
    if (!isBuiltIn(object)) return name === ref.name || mentions(object.spec, ref.name);
    return (
      mayBeOpenShift &&
      Object.entries(annotations).some(([key, value]) => OPENSHIFT_CERTIFICATE.test(key) && value === ref.name)
    );
  });
}

/** A workload of the release that is allowed to create the object when it runs. `waiting` cannot run without it. */
export function possibleMakerOf(
  ref: Ref,
  upgrade: Upgrade,
  waiting: readonly KubeObject[] = [],
): KubeObject | undefined {
  const policy = Policy.of(upgrade.release);
  const { group, plural } = resourceOf(ref, upgrade);
  return upgrade.release.manifests
    .map(({ object }) => object)
    .filter((object) => isWorkload(object) && !waiting.includes(object))
    .find((workload) =>
      allows(policy.holdingsOf(accountOf(workload)), { verb: "create", group, resource: plural }, ref.namespace ?? ""),
    );
}
