import type { KubeObject } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { stringAt } from "../../../core/primitives/json.js";
import type { ReleaseId } from "../../../core/release/release.js";
import type { Context } from "../../../io/runtime/context.js";
import { noteOn } from "./api.js";
import { byAge, CSVS, listIn, phaseOf, SUBSCRIPTIONS } from "./views.js";

/** One package in one namespace, which is one release. */
export interface CsvChain {
  id: ReleaseId;
  packageName: string;
  /** The oldest of those that name the package. */
  subscription: KubeObject | undefined;
  /** The newest first. There are several only while one replaces another. */
  csvs: KubeObject[];
}

export function releaseNameOf(packageName: string): string {
  const plain = packageName
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .replace(/^-|-$/g, "");
  if (plain === packageName && plain.length <= 63) return plain;
  return `${plain.slice(0, 54).replace(/-$/, "") || "operator"}-${digestOf(packageName).slice(0, 8)}`;
}

function ancestorsOf(csv: KubeObject, csvs: readonly KubeObject[]): KubeObject[] {
  const line = new Set([csv]);
  for (const member of line) {
    const replaced = csvs.find(({ metadata }) => metadata.name === stringAt(member, "spec", "replaces"));
    if (replaced) line.add(replaced);
  }
  return [...line].slice(1);
}

/** A CSV that OLM or a person made does not say. Its Subscription does, or the CSV that it replaces, or its name. */
export function packageOf(csv: KubeObject, csvs: readonly KubeObject[], subscriptions: readonly KubeObject[]): string {
  const line = [csv, ...ancestorsOf(csv, csvs)];
  const statedFor = (member: KubeObject): string | undefined => {
    const names = (subscription: KubeObject): boolean =>
      ["installedCSV", "currentCSV"].some((field) => stringAt(subscription, "status", field) === member.metadata.name);
    return noteOn(member, "package") ?? stringAt(subscriptions.find(names), "spec", "name");
  };
  return line.map(statedFor).find(Boolean) ?? (line.at(-1) ?? csv).metadata.name.replace(/(?<=.)[.-]v?\d+\.\d.*$/, "");
}

/** `csvs` and `subscriptions` are those of one namespace. */
export function csvChainsOf(
  namespace: string,
  csvs: readonly KubeObject[],
  subscriptions: readonly KubeObject[],
): (packageName: string) => CsvChain {
  const packages = new Map(csvs.map((csv) => [csv, packageOf(csv, csvs, subscriptions)]));
  return (packageName) => {
    const own = csvs.filter((csv) => packages.get(csv) === packageName);
    const depth = (csv: KubeObject): number => ancestorsOf(csv, own).length;
    return {
      id: { name: releaseNameOf(packageName), namespace },
      packageName,
      subscription: subscriptions.find((each) => stringAt(each, "spec", "name") === packageName),
      csvs: own.sort((a, b) => depth(b) - depth(a) || byAge(b, a)),
    };
  };
}

export async function readCsvChain(namespace: string, packageName: string, context: Context): Promise<CsvChain> {
  const [csvs, subscriptions] = await Promise.all([
    listIn(context, CSVS, namespace),
    listIn(context, SUBSCRIPTIONS, namespace),
  ]);
  return csvChainsOf(namespace, csvs, subscriptions)(packageName);
}

/** Whether it has ever run as the installed version, under pawl or under OLM. */
export function hasRun(csv: KubeObject): boolean {
  return noteOn(csv, "installedWith") !== undefined || phaseOf(csv) === "Succeeded" || phaseOf(csv) === "Replacing";
}

/** It failed as an upgrade, and the version before it runs again. */
export function wasRolledBack(csv: KubeObject): boolean {
  return noteOn(csv, "failedWith") !== undefined && !hasRun(csv);
}

export function installedIn({ csvs }: CsvChain): KubeObject | undefined {
  return csvs.find(hasRun);
}

/** Someone has deleted what the Subscription installed. To install it again would undo that. */
export function wasRemoved({ csvs, subscription }: CsvChain): boolean {
  return csvs.length === 0 && Boolean(stringAt(subscription, "status", "installedCSV"));
}
