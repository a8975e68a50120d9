// Random pairs of releases, for properties that every plan must have.
import fc from "fast-check";
import {
  account,
  binding,
  claim,
  configMap,
  crd,
  deployment,
  helmHook,
  inWave,
  job,
  namespace,
  reads,
  role,
  service,
  webhook,
  widget,
} from "../../engine/operations/apply/objects.js";
import { GROUP, ID } from "./planning.js";

export const SEEDED = { seed: 20_240_607, numRuns: 100 };

/** Each object's variants. */
const POOL: any[][] = [
  [namespace("more")],
  [crd(GROUP), crd(GROUP, "Widget", { colour: { type: "string" } })],
  [widget(GROUP)],
  [account()],
  [role([reads("pods")]), role([reads("services")]), role([reads("pods"), reads("services")])],
  [binding(), binding("web", [{ kind: "ServiceAccount", name: "other" }])],
  [configMap(), configMap("settings", { level: "2" })],
  [configMap("extra")],
  [claim()],
  [service()],
  [deployment(), deployment("web", { tag: "2.0.0" })],
  [deployment("helper")],
  [job(), job("seed", { spec: { ttlSecondsAfterFinished: 0 } })],
  [job("chore")],
  [webhook(GROUP, ID.namespace)],
];

const ORDERINGS = fc.oneof(
  { weight: 6, arbitrary: fc.constant((object: any) => object) },
  fc.integer({ min: -1, max: 1 }).map((wave) => (object: any) => inWave(object, wave)),
  fc
    .tuple(
      fc.subarray(["pre-install", "pre-upgrade", "post-install", "post-upgrade"], { minLength: 1 }),
      fc.constantFrom("", "hook-succeeded"),
    )
    .map(
      ([events, policy]) =>
        (object: any) =>
          helmHook(object, events.join(), { "helm.sh/hook-delete-policy": policy }),
    ),
);

function releases(orderings: fc.Arbitrary<(object: any) => any>): fc.Arbitrary<any[]> {
  const members = POOL.map((variants) => fc.option(fc.tuple(fc.constantFrom(...variants), orderings), { freq: 4 }));
  return fc
    .tuple(...members)
    .map((picks) => picks.flatMap((pick) => (pick ? pick[1](pick[0]) : [])))
    .chain((objects) => fc.shuffledSubarray(objects, { minLength: objects.length }));
}

const upgrades = (release: fc.Arbitrary<any[]>) =>
  fc.tuple(fc.oneof(fc.constant<any[]>([]), release, release), release);

export const ANY_UPGRADE = upgrades(releases(ORDERINGS));
export const UPGRADE_WITHOUT_WAVES = upgrades(releases(fc.constant((object: any) => object)));
