import { hookOf, hookPhasesOf } from "../k8s/hooks.js";
import { CONFIG_MAP, isBuiltIn, isKind, SECRET } from "../k8s/kinds.js";
import { groupOf, type KubeObject, type Ref } from "../k8s/object.js";
import { accountOf, isWorkload } from "../k8s/workload.js";
import { isJsonObject, isList } from "../primitives/json.js";
import { allows, Policy } from "./permissions/policy.js";
import { resourceOf } from "./permissions/resources.js";
import type { Upgrade } from "./rule.js";

const OPENSHIFT_CERTIFICATE = /^service\.(?:alpha|beta)\.openshift\.io\/serving-cert-secret-name$/;

/** Whether a field such as `secretName` or `target.name` names the object. A label that happens to match does not. */
function names(value: unknown, ref: Ref, field = ""): boolean {
  if (isList(value)) return value.some((item) => names(item, ref, field));
  // `{ name, key }` picks a value to read, as a ServiceMonitor does for its authority.
  if (isJsonObject(value) && value.name === ref.name && typeof value.key === "string") return false;
  if (isJsonObject(value)) return Object.entries(value).some(([key, inner]) => names(inner, ref, `${field}.${key}`));
  return value === ref.name && new RegExp(`${ref.kind}|target|destination`, "i").test(field);
}

function besideIt(ref: Ref, { release }: Upgrade): KubeObject[] {
  return release.manifests
    .map(({ object }) => object)
    .filter(({ metadata: { namespace = ref.namespace } }) => namespace === ref.namespace);
}

/** Whether the release leaves this Secret to OpenShift's service CA. */
export function isLeftToOpenShift(ref: Ref, upgrade: Upgrade): boolean {
  const orders = ([key, value]: [string, string]): boolean => OPENSHIFT_CERTIFICATE.test(key) && value === ref.name;
  return (
    isKind(ref, SECRET) &&
    besideIt(ref, upgrade).some(({ metadata }) => Object.entries(metadata.annotations ?? {}).some(orders))
  );
}

/** Whether the release asks a controller for the object, as a Certificate does for its Secret. */
export function isOrdered(ref: Ref, upgrade: Upgrade): boolean {
  const { apis } = upgrade.facts;
  const mayBeOpenShift =
    !apis || apis.resources.some(({ apiVersion }) => groupOf(apiVersion) === "operator.openshift.io");
  if (mayBeOpenShift && isLeftToOpenShift(ref, upgrade)) return true;
  // A SealedSecret or a trust bundle gives its own name to what it makes.
  const isNamesake = ({ metadata }: KubeObject): boolean =>
    isKind(ref, SECRET, CONFIG_MAP) && metadata.name === ref.name;
  return besideIt(ref, upgrade).some((object) => !isBuiltIn(object) && (isNamesake(object) || names(object.spec, ref)));
}

function runsIn(workload: KubeObject, { options }: Upgrade): boolean {
  return !hookOf(workload) || hookPhasesOf(workload, options.operation ?? "upgrade").length > 0;
}

/** A workload of the release that is allowed to create the object when it runs. `waiting` cannot run without it. */
export function possibleMakerOf(
  ref: Ref,
  upgrade: Upgrade,
  waiting: readonly KubeObject[] = [],
): KubeObject | undefined {
  const policy = Policy.of(upgrade.release);
  const { group, plural } = resourceOf(ref, upgrade);
  return (
    upgrade.release.manifests
      .map(({ object }) => object)
      .filter((object) => isWorkload(object) && !waiting.includes(object) && runsIn(object, upgrade))
      // An operator may create nearly anything, and a hook only what it is there for.
      .sort((a, b) => Number(hookOf(b) !== undefined) - Number(hookOf(a) !== undefined))
      .find((workload) =>
        allows(
          policy.rolesGrantedTo(accountOf(workload)),
          { verb: "create", group, resource: plural },
          ref.namespace ?? "",
        ),
      )
  );
}
