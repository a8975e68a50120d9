import { hookPhasesOf, waveOf } from "../../k8s/hooks.js";
import { SECRET, SERVICE_ACCOUNT } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, type Ref } from "../../k8s/object.js";
import { requirementsOf } from "../../k8s/pod-requirements.js";
import { accountOf, podSpecOf } from "../../k8s/workload.js";
import { listed } from "../../primitives/index.js";
import { type FieldPath, objectAt, objectsAt, stringAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { NotChecked } from "../../release/finding.js";
import type { Manifest } from "../../release/release.js";
import { isLeftToOpenShift, isOrdered, possibleMakerOf } from "../makers.js";
import { lookUp, shipped } from "../neighbours.js";
import { type Found, placeOf, type Upgrade } from "../rule.js";
import { containersIn, podSpecPath, predecessorOf, prunedBy } from "../workloads.js";
import { podOf } from "./pod-of.js";

/** An object without which a workload's pods do not start. */
interface Input {
  ref: Ref;
  keys: string[];
  path: FieldPath;
}

type Result = Found | NotChecked;

function inputsOf(workload: KubeObject): Input[] {
  const [root, account, pod] = [podSpecPath(workload), accountOf(workload), podOf(workload)];
  const volumes = objectsAt(podSpecOf(workload), "volumes");
  const inputs = new Map<string, Input>();
  for (const { ref, keys, neededBy } of requirementsOf(pod)) {
    const index = "volume" in neededBy ? volumes.findIndex(({ name }) => name === neededBy.volume) : -1;
    // An ephemeral volume's PVC is made for each pod.
    if (volumes[index]?.ephemeral) continue;
    const path =
      "volume" in neededBy
        ? [...root, "volumes", index]
        : containersIn(workload).find(({ name }) => name === neededBy.container)?.path;
    const earlier = inputs.get(keyOf(ref));
    inputs.set(keyOf(ref), {
      ref,
      keys: [...new Set([...(earlier?.keys ?? []), ...keys])],
      path: earlier?.path ?? path ?? root,
    });
  }
  const own = { ref: { ...SERVICE_ACCOUNT, ...account }, keys: [], path: [...root, "serviceAccountName"] };
  return [...(account.name === "default" ? [] : [own]), ...inputs.values()];
}

function keysIn(object: KubeObject | undefined): string[] {
  return ["data", "binaryData"].flatMap((field) => Object.keys(objectAt(object, field) ?? {}));
}

/** Whether the release makes an object only after a hook that runs before all ordinary objects has ended. */
function comesAfter(hook: Manifest, ref: Ref, upgrade: Upgrade): boolean {
  const { release, facts, options } = upgrade;
  const operation = options.operation ?? "upgrade";
  if (!hookPhasesOf(hook.object, operation).includes("before") || facts.unreadable.has(keyOf(ref))) return false;
  const isInTime = ({ object, beforeHooks }: Manifest): boolean =>
    beforeHooks === true ||
    (hookPhasesOf(object, operation).includes("before") && waveOf(object) <= waveOf(hook.object));
  return !release.manifests.some((manifest) => keyOf(manifest.object) === keyOf(ref) && isInTime(manifest));
}

function lateInputFinding({ ref, keys, path }: Input, hook: Manifest, upgrade: Upgrade): Found | undefined {
  if (!shipped(ref, upgrade) || !comesAfter(hook, ref, upgrade)) return undefined;
  const live = upgrade.facts.live.get(keyOf(ref));
  const absent = keys.filter((key) => !keysIn(live).includes(key) && keysIn(shipped(ref, upgrade)).includes(key));
  if (live && absent.length === 0) return undefined;
  return {
    severity: "error",
    ...placeOf(hook, path),
    message: `is a hook that cannot start: it needs ${live ? `the key ${listed(absent)} of ` : ""}${nameOf(ref)}, which the release applies only after this hook has ended`,
    remedy: `Make ${nameOf(ref)} a hook of the same event with a lower weight, or make this one a post hook.`,
  };
}

/** A hook that is allowed to create the object, and that ends before any workload starts. */
function isMadeByHook(maker: KubeObject, upgrade: Upgrade): boolean {
  return hookPhasesOf(maker, upgrade.options.operation ?? "upgrade").includes("before");
}

/** How an input falls short once the release is applied, as the end of a sentence about it. */
async function shortfallOf(
  { ref, keys }: Input,
  former: Input | undefined,
  upgrade: Upgrade,
): Promise<string | ReadError | undefined> {
  const newKeys = keys.filter((key) => !former?.keys.includes(key));
  const lacking = (...holders: (KubeObject | undefined)[]): string | undefined => {
    const absent = newKeys.filter((key) => !holders.flatMap(keysIn).includes(key));
    return absent.length > 0 ? `has no key ${listed(absent)}` : undefined;
  };
  const own = shipped(ref, upgrade);
  // An empty one is a placeholder that something fills.
  if (own) return keysIn(own).length > 0 ? lacking(own, upgrade.facts.live.get(keyOf(ref))) : undefined;
  if (isOrdered(ref, upgrade)) return undefined;
  if (prunedBy(upgrade).some((object) => keyOf(object) === keyOf(ref)))
    return "left the release, and so will be deleted";
  if (former && newKeys.length === 0) return undefined;
  const live = await lookUp(ref, upgrade, { metadataOnly: newKeys.length === 0 });
  if (live instanceof ReadError) return live;
  if (live) return lacking(live);
  return former ? undefined : "does not exist, and is not in the release";
}

async function evaluate(
  input: Input,
  former: Input | undefined,
  manifest: Manifest,
  upgrade: Upgrade,
): Promise<Result[]> {
  const { ref, path } = input;
  const late = lateInputFinding(input, manifest, upgrade);
  if (late) return [late];
  const shortfall = await shortfallOf(input, former, upgrade);
  if (shortfall === undefined) return [];
  if (shortfall instanceof ReadError)
    return [{ what: `whether ${nameOf(ref)} exists, which ${nameOf(manifest.object)} needs`, why: shortfall.why }];
  const waiting = upgrade.release.manifests
    .map(({ object }) => object)
    .filter((object) => podSpecOf(object) && inputsOf(object).some((each) => keyOf(each.ref) === keyOf(ref)));
  const maker = possibleMakerOf(ref, upgrade, waiting);
  if (maker && isMadeByHook(maker, upgrade) && !upgrade.facts.live.has(keyOf(ref))) return [];
  return [
    {
      severity: maker ? "warning" : "error",
      ...placeOf(manifest, path),
      message: `its pods cannot start: ${nameOf(ref)} ${shortfall}${maker ? `, unless ${nameOf(maker)} provides it` : ""}`,
      remedy: isLeftToOpenShift(ref, upgrade)
        ? `Only OpenShift makes this certificate. Create it in ${ref.namespace} first, as a TLS Secret.`
        : `Provide it in ${ref.namespace} first, or add it to the release.`,
    },
  ];
}

/** A kubelet tries the pull without a secret that is absent, and public images need none. */
async function checkPullSecret(name: string, index: number, manifest: Manifest, upgrade: Upgrade): Promise<Result[]> {
  const ref = { ...SECRET, namespace: manifest.object.metadata.namespace, name };
  if (shipped(ref, upgrade) || isOrdered(ref, upgrade)) return [];
  const live = await lookUp(ref, upgrade, { metadataOnly: true });
  if (live instanceof ReadError) return [{ what: `whether the pull secret ${name} exists`, why: live.why }];
  if (live) return [];
  const place = placeOf(manifest, [...podSpecPath(manifest.object), "imagePullSecrets", index]);
  return [
    {
      severity: "info",
      ...place,
      message: `names the pull secret ${name}, which does not exist`,
      remedy: "Create it if the images are private.",
    },
  ];
}

/** The accounts, volumes and env sources that the pods will lack. What the old pods needed too is taken to be there. */
export async function missingInputsOf(manifest: Manifest, startsPods: boolean, upgrade: Upgrade): Promise<Result[]> {
  const old = predecessorOf(manifest.object, upgrade);
  const former = new Map((old ? inputsOf(old) : []).map((input) => [keyOf(input.ref), input]));
  const pullSecrets = startsPods ? objectsAt(podSpecOf(manifest.object), "imagePullSecrets") : [];
  const results = await Promise.all([
    ...inputsOf(manifest.object).map((input) => evaluate(input, former.get(keyOf(input.ref)), manifest, upgrade)),
    ...pullSecrets.flatMap((secret, index) => {
      const name = stringAt(secret, "name");
      return name ? [checkPullSecret(name, index, manifest, upgrade)] : [];
    }),
  ]);
  return results.flat();
}
