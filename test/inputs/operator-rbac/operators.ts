import { fileURLToPath } from "node:url";
import type { KubeObject } from "../../../src/core/k8s/object.js";
import type { OperatorNeeds } from "../../../src/core/release/need.js";
import { permissionsOfNeed } from "../../../src/core/release/need.js";
import { imageNeeds } from "../../../src/inputs/operator-rbac/image-needs.js";
import { folderOf } from "../sources/fixtures.js";

export type Files = Record<string, string | Uint8Array>;

export const operatorFixture = (name: string) =>
  fileURLToPath(new URL(`../../fixtures/operators/${name}`, import.meta.url));

export const watchOf = (rest: string) => `- {group: food.example.com, version: v1, kind: Pantry, ${rest}}`;

export async function needsIn(directory: string, crds?: KubeObject[]): Promise<OperatorNeeds> {
  return (await imageNeeds("operator", { directory, crds }))!;
}

export function roleNeeds(tasks: string, more: Files = {}, crds?: KubeObject[]): Promise<OperatorNeeds> {
  return needsIn(folderOf({ "watches.yaml": watchOf("role: app"), "roles/app/tasks/main.yml": tasks, ...more }), crds);
}

export function crdWith(spec: Record<string, unknown>): KubeObject[] {
  const versions = [{ name: "v1", schema: { openAPIV3Schema: { properties: { spec } } } }];
  return [
    {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "pantries.food.example.com" },
      spec: { group: "food.example.com", names: { kind: "Pantry" }, versions },
    },
  ];
}

/** `VERB RESOURCE[.GROUP]` for the needs with this guard, or the sure ones. The controller's own are left out. */
export function callsOf({ needs }: OperatorNeeds, guard?: string): string[] {
  const calls = needs
    .filter((need) => need.guard?.kind === guard && !need.origin.file.endsWith("watches.yaml"))
    .flatMap((need) => permissionsOfNeed(need))
    .map(({ verb, resource, group }) => `${verb} ${resource}${group && `.${group}`}`);
  return [...new Set(calls)].sort();
}

/** `sure`, or the kind of guard, for each need to use this verb on this kind. */
export function verdictOn({ needs }: OperatorNeeds, verb: string, kind: string): string {
  const found = needs.filter((need) => need.type.kind === kind && need.verbs.includes(verb));
  return [...new Set(found.map(({ guard }) => guard?.kind ?? "sure"))].sort().join(" ") || "none";
}
