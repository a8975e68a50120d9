import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { hookOf } from "../../../src/core/k8s/hooks.js";
import { keyOf } from "../../../src/core/k8s/object.js";
import { writesNothing } from "../../../src/core/plan/plan-release.js";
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
  object,
  reads,
  role,
  service,
  webhook,
  widget,
} from "../../engine/operations/apply/objects.js";
import { ancestry, GROUP, ID, outline, placed, planned, titleOf } from "./planning.js";
import { ANY_UPGRADE, SEEDED, UPGRADE_WITHOUT_WAVES } from "./releases.js";

const HOOK = webhook(GROUP, ID.namespace);
const HOOK_NAME = `validatingwebhookconfiguration/${GROUP}`;
const NEWER = deployment("web", { tag: "2.0.0" });
const SPENT = { "helm.sh/hook-delete-policy": "hook-succeeded" };

test.for<[string, any[], any[], string[]]>([
  [
    "an install goes stage by stage",
    [],
    [
      widget(GROUP),
      HOOK,
      deployment(),
      claim(),
      service(),
      binding(),
      role([reads("pods")]),
      account(),
      crd(GROUP),
      namespace("more"),
    ],
    [
      "create namespace/more",
      `create customresourcedefinition/widgets.${GROUP}`,
      "create role/web, create serviceaccount/web",
      "create rolebinding/web",
      "create service/web, confirm-permissions serviceaccount/web",
      "create deployment/web, create persistentvolumeclaim/data",
      "await-answer service/web",
      `create ${HOOK_NAME}`,
      "create widget/first",
    ],
  ],
  [
    "another operator's resource comes beside the workloads, which may wait for it",
    [],
    [deployment(), object("cert-manager.io/v1", "Certificate", "serving")],
    ["create deployment/web, create certificate/serving"],
  ],
  [
    "dropped rules and subjects stay until the old workloads are gone",
    [role([reads("pods")]), binding(), deployment("old")],
    [role([reads("services")]), binding("web", [{ kind: "ServiceAccount", name: "new" }]), deployment()],
    [
      "widen role/web",
      "widen rolebinding/web",
      "confirm-permissions serviceaccount/new",
      "create deployment/web",
      "delete deployment/old",
      "trim role/web, trim rolebinding/web",
    ],
  ],
  [
    "a role that only gains needs no trimming",
    [role([reads("pods")]), deployment()],
    [role([reads("pods"), reads("services")]), deployment()],
    ["update role/web", "unchanged deployment/web"],
  ],
  [
    "pruning goes in reverse, and a dropped webhook before the resources that it would refuse",
    [crd(GROUP), widget(GROUP, "old"), HOOK, deployment(), configMap(), role([]), binding(), claim()],
    [crd(GROUP), widget(GROUP)],
    [
      `unchanged customresourcedefinition/widgets.${GROUP}`,
      `delete ${HOOK_NAME}`,
      "create widget/first",
      "delete widget/old",
      "delete deployment/web",
      "delete configmap/settings",
      "delete rolebinding/web",
      "delete role/web",
    ],
  ],
  [
    "a changed server is awaited before its unchanged webhook counts",
    [HOOK, service(), deployment()],
    [HOOK, service(), NEWER],
    ["unchanged service/web", "update deployment/web", "await-answer service/web", `unchanged ${HOOK_NAME}`],
  ],
  [
    "a workload that is a hook of another event does not take the webhook's gate away",
    [HOOK, service(), deployment()],
    [HOOK, service(), NEWER, helmHook(deployment("once"), "pre-install")],
    ["unchanged service/web", "update deployment/web", "await-answer service/web", `unchanged ${HOOK_NAME}`],
  ],
  [
    "no permission is awaited from a binding that has been deleted as a spent hook",
    [],
    [helmHook(binding(), "pre-install", SPENT), role([reads("pods")])],
    ["run-hook rolebinding/web", "delete rolebinding/web", "create role/web"],
  ],
  [
    "a wave comes before a stage",
    [],
    [inWave(configMap(), 1), deployment(), inWave(namespace("more"), 9)],
    ["create namespace/more", "create deployment/web", "create configmap/settings"],
  ],
  [
    "Helm's hooks go by weight, then by name, and only for their event",
    [configMap()],
    [
      helmHook(job("b"), "pre-upgrade"),
      helmHook(job("a"), "pre-upgrade"),
      helmHook(job("z"), "pre-upgrade", { "helm.sh/hook-weight": "-1" }),
      helmHook(job("no"), "pre-install"),
      helmHook(job("end"), "post-upgrade", SPENT),
    ],
    [
      "run-hook job/z",
      "run-hook job/a",
      "run-hook job/b",
      "delete configmap/settings",
      "run-hook job/end",
      "delete job/end",
    ],
  ],
  [
    "a time to live is set after the result",
    [],
    [job("seed", { spec: { ttlSecondsAfterFinished: 0 } })],
    ["create job/seed", "expire job/seed"],
  ],
])("%s", ([, older, newer, expected]) => {
  expect(outline(planned(older, newer).plan)).toEqual([...expected, "verify"]);
});

test("the edges grow with the number of objects, and not with its square", () => {
  const many = (make: (name: string) => any) => Array.from({ length: 200 }, (_, index) => make(`n${index}`));
  const { steps } = planned(
    [],
    [...many(account), ...many((name) => configMap(name)), ...many((name) => deployment(name))],
  ).plan;
  expect(steps.flatMap(({ after }) => after).length).toBeLessThan(2 * steps.length);
});

describe("every plan", () => {
  test("is a graph in running order, with distinct ids, that ends in one verification of everything", () => {
    fc.assert(
      fc.property(ANY_UPGRADE, ([older, newer]) => {
        const { plan } = planned(older, newer);
        const ids = plan.steps.map(({ id }) => id);
        expect(new Set(ids).size).toBe(ids.length);
        for (const [index, { after }] of plan.steps.entries())
          expect(ids.slice(0, index)).toEqual(expect.arrayContaining(after));
        expect(plan.steps.filter(({ action }) => action === "verify")).toEqual([plan.steps.at(-1)]);
        expect(ancestry(plan).get("verify")?.size).toBe(ids.length - 1);
        expect(JSON.parse(JSON.stringify(plan))).toEqual(plan);
      }),
      SEEDED,
    );
  });

  test("brings each object to its manifest once, and never has two steps write one object at a time", () => {
    fc.assert(
      fc.property(ANY_UPGRADE, ([older, newer]) => {
        const { plan } = planned(older, newer);
        const ancestors = ancestry(plan);
        for (const wanted of newer.map(placed)) {
          const steps = plan.steps.filter(
            (step) => ("index" in step || step.action === "delete") && keyOf(step.object) === keyOf(wanted),
          );
          for (const [index, step] of steps.slice(1).entries())
            expect(ancestors.get(step.id)).toContain(steps[index]!.id);
          if (!hookOf(wanted))
            expect(steps.map(({ action }) => action).join()).toMatch(
              /^(unchanged|widen,trim|(create|update)(,expire)?)$/,
            );
        }
      }),
      SEEDED,
    );
  });

  test("deletes exactly what left and holds no data, after every workload and before any trimming", () => {
    fc.assert(
      fc.property(UPGRADE_WITHOUT_WAVES, ([older, newer]) => {
        const { plan } = planned(older, newer);
        const staying = new Set(newer.map(placed).map(keyOf));
        const gone = older
          .map(placed)
          .filter((each) => !staying.has(keyOf(each)) && !/Namespace|Definition|Claim/.test(each.kind));
        const deletions = plan.steps.filter(({ action }) => action === "delete");
        expect(new Set(deletions.map((step) => keyOf(step.object!)))).toEqual(new Set(gone.map(keyOf)));
        const ancestors = ancestry(plan);
        const rollouts = plan.steps
          .filter((step) => step.object?.kind === "Deployment" && step.action !== "delete")
          .map(({ id }) => id);
        for (const { id } of deletions) expect([...ancestors.get(id)!]).toEqual(expect.arrayContaining(rollouts));
        for (const { id } of plan.steps.filter(({ action }) => action === "trim"))
          expect([...ancestors.get(id)!]).toEqual(
            expect.arrayContaining([...rollouts, ...deletions.map((step) => step.id)]),
          );
      }),
      SEEDED,
    );
  });

  test("never deletes what holds data, not even as a spent hook", () => {
    fc.assert(
      fc.property(ANY_UPGRADE, ([older, newer]) => {
        expect(planned(older, newer).plan.steps.map(titleOf).join("\n")).not.toMatch(
          /^delete (namespace|customresourcedefinition|persistentvolumeclaim)/m,
        );
      }),
      SEEDED,
    );
  });

  test("has the same steps whatever the order of the manifests, and writes nothing for a repeat", () => {
    fc.assert(
      fc.property(ANY_UPGRADE, ([older, newer]) => {
        const levels = (objects: any[]) => planned(older, objects).plan.steps.map(titleOf).sort();
        expect(levels(newer.toReversed())).toEqual(levels(newer));
        expect(writesNothing(planned(newer, newer, false).plan)).toBe(true);
      }),
      SEEDED,
    );
  });
});
