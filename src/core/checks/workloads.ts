import { hookOf } from "../k8s/hooks.js";
import { imageRefOf } from "../k8s/image.js";
import { DAEMON_SET, DEPLOYMENT, isKind, STATEFUL_SET } from "../k8s/kinds.js";
import { type KubeObject, keyOf } from "../k8s/object.js";
import { replicasBeforeStop } from "../k8s/operators.js";
import { isWorkload, podSpecOf, podTemplateOf, podTemplatePath } from "../k8s/workload.js";
import {
  type FieldPath,
  isJsonObject,
  isList,
  type JsonObject,
  jsonEqual,
  listAt,
  numberAt,
  stringAt,
  stringMapAt,
  valueAt,
} from "../primitives/json.js";
import type { Facts } from "../release/facts.js";
import { pruneCandidatesOf } from "../release/prune-candidates.js";
import type { Manifest, Release } from "../release/release.js";
import { oncePerUpgrade, type Upgrade } from "./rule.js";

const SIDECAR = /rbac-proxy|oauth2?-proxy|sidecar|reloader|istio-proxy|linkerd-proxy/;

export interface Container {
  name: string;
  image: string;
  spec: JsonObject;
  /** From the root of its workload. */
  path: FieldPath;
}

export function podSpecPath(workload: KubeObject): FieldPath {
  return [...(podTemplatePath(workload) ?? []), "spec"];
}

export function containersIn(workload: KubeObject, lists = ["initContainers", "containers"]): Container[] {
  return lists.flatMap((list) =>
    listAt(podSpecOf(workload), list).flatMap((spec, index) => {
      if (!isJsonObject(spec)) return [];
      const [name = "", image = ""] = [stringAt(spec, "name"), stringAt(spec, "image")];
      return [{ name, image, spec, path: [...podSpecPath(workload), list, index] }];
    }),
  );
}

/** The containers that do the workload's own work. */
export function mainContainersIn(workload: KubeObject): Container[] {
  const all = containersIn(workload, ["containers"]);
  const main = all.filter(({ name, image }) => !SIDECAR.test(`${name} ${image}`));
  return main.length > 0 ? main : all;
}

/** The last part of the repository, which a mirror keeps. */
export function programOf(image: string): string | undefined {
  return imageRefOf(image)?.repository.split("/").at(-1);
}

export function runsSameProgram(a: KubeObject, b: KubeObject): boolean {
  const programs = mainContainersIn(a).flatMap(({ image }) => programOf(image) ?? []);
  return mainContainersIn(b).some(({ image }) => programs.includes(programOf(image) ?? ""));
}

/** The major and minor version in an image's tag. */
export function tagVersionOf(image: string): [major: number, minor: number] | undefined {
  const [, major, minor] = /^(?:[a-z]+-)?v?(\d+)\.(\d+)(?![a-z\d])/i.exec(imageRefOf(image)?.tag ?? "") ?? [];
  return major === undefined ? undefined : [Number(major), Number(minor)];
}

export function podLabelsOf(workload: KubeObject): Record<string, string> {
  return stringMapAt(podTemplateOf(workload), "metadata", "labels");
}

export function replicasOf(workload: KubeObject, live?: KubeObject): number {
  const running = (live && replicasBeforeStop(live)) ?? numberAt(live, "spec", "replicas");
  return numberAt(workload, "spec", "replicas") ?? running ?? 1;
}

/** How many old pods a rolling update may stop before a new one is ready, as the controllers reckon it. */
export function mayBeUnavailable(workload: KubeObject, replicas: number): number {
  if (isKind(workload, DAEMON_SET)) {
    const value = valueAt(workload, "spec", "updateStrategy", "rollingUpdate", "maxUnavailable");
    return value === 0 || value === "0%" ? 0 : 1;
  }
  if (!isKind(workload, DEPLOYMENT)) return 1;
  if (stringAt(workload, "spec", "strategy", "type") === "Recreate") return replicas;
  const resolve = (field: string, round: (share: number) => number): number => {
    const value = valueAt(workload, "spec", "strategy", "rollingUpdate", field) ?? "25%";
    return typeof value === "string" ? round((Number.parseInt(value, 10) * replicas) / 100) : Number(value);
  };
  const unavailable = resolve("maxUnavailable", Math.floor);
  return unavailable === 0 && resolve("maxSurge", Math.ceil) === 0 ? 1 : unavailable;
}

/** The workloads that keep running, which is where operators and webhook servers are found. */
export function serversOf({ manifests }: Pick<Release, "manifests">): Manifest[] {
  return manifests.filter(({ object }) => isKind(object, DEPLOYMENT, STATEFUL_SET, DAEMON_SET) && !hookOf(object));
}

/** Whether the upgrade sends this manifest to the server. */
export function isWritten(manifest: Manifest, { facts, options }: Upgrade): boolean {
  const hook = hookOf(manifest.object);
  if (!hook) return !facts.upToDate.has(keyOf(manifest.object));
  return options.installs ? facts.dryRuns.has(manifest) : hook.runs.some(({ operation }) => operation === "upgrade");
}

export function writtenWorkloads(upgrade: Upgrade): Manifest[] {
  return upgrade.release.manifests.filter((manifest) => isWorkload(manifest.object) && isWritten(manifest, upgrade));
}

/** The live objects that the upgrade deletes. */
export const prunedBy = oncePerUpgrade(({ release, facts }): readonly KubeObject[] =>
  pruneCandidatesOf(release, facts).flatMap(({ fate, live }) => (fate === "delete" ? [live] : [])),
);

/** The live workload that this one replaces, be it under another name. */
export function predecessorOf(workload: KubeObject, upgrade: Upgrade): KubeObject | undefined {
  return (
    upgrade.facts.live.get(keyOf(workload)) ??
    prunedBy(upgrade).find((old) => isKind(old, workload) && runsSameProgram(old, workload))
  );
}

/** Whether `live` has all that `wanted` sets, whatever the server has added. */
export function isContainedIn(wanted: unknown, live: unknown): boolean {
  if (isList(wanted)) {
    const items = isList(live) ? live : [];
    return items.length === wanted.length && wanted.every((item, index) => isContainedIn(item, items[index]));
  }
  if (isJsonObject(wanted))
    return Object.entries(wanted).every(([key, value]) => isContainedIn(value, valueAt(live, key)));
  return wanted === null || wanted === live || (live === undefined && !wanted);
}

/** Whether the manifest's pod template differs from the live one, so that its pods are replaced. */
export function replacesPods(manifest: Manifest, facts: Facts): boolean {
  const live = facts.live.get(keyOf(manifest.object));
  if (!live || hookOf(manifest.object)) return true;
  const [before, dryRun] = [podTemplateOf(live), facts.dryRuns.get(manifest)];
  if (dryRun?.outcome === "accepted") return !jsonEqual(podTemplateOf(dryRun.result), before);
  const hasDefaults = live.metadata.uid !== undefined;
  return !(hasDefaults ? isContainedIn : jsonEqual)(podTemplateOf(manifest.object), before);
}
