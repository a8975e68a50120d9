// No operator runs in the sandbox, so the tests write the conditions. test/e2e reads real logs.
import { expect } from "vitest";
import { pause } from "../../../../src/io/http/abort.js";
import { account, binding, crd, deployment, reads, role, widget } from "./objects.js";
import { eventually, type Scene, test } from "./scene.js";

function release({ group }: Scene, tag: string, more: any[] = []) {
  const definition = crd(group);
  definition.spec.versions[0].schema.openAPIV3Schema.properties.status = {
    type: "object",
    "x-kubernetes-preserve-unknown-fields": true,
  };
  const rules = [{ apiGroups: [group], resources: ["widgets"], verbs: ["get", "update"] }, ...more];
  return [
    definition,
    account(),
    role(rules),
    binding(),
    deployment("web", { tag, pod: { serviceAccountName: "web" } }),
  ];
}

function report(scene: Scene, status: string, reason = "", message = "") {
  return scene.edit(
    widget(scene.group),
    { status: { conditions: [{ type: "Ready", status, reason, message }] } },
    "operator",
  );
}

async function install(scene: Scene, status = "True") {
  await scene.install(release(scene, "1.0.0"));
  await scene.admin.create(scene.placed(widget(scene.group)));
  await report(scene, status, "ReconcileError");
}

/** Upgrades, and has the new operator `act` before its Deployment is even written. */
async function upgrade(scene: Scene, act: () => Promise<unknown>, options = {}, more: any[] = []) {
  scene.proxy.intercept = async ({ method, path, query }) => {
    if (method === "PATCH" && path.endsWith("/deployments/web") && !query.dryRun) await act();
    return "pass" as const;
  };
  return scene.apply(release(scene, "1.1.0", more), { settleMs: 1000, ...options });
}

const refusal = ({ home }: Scene, user = "web") =>
  `pods "db" is forbidden: User "system:serviceaccount:${home}:${user}" cannot get resource "pods" in API group "" in the namespace "${home}"`;

test("a resource that was healthy and now fails, fails the upgrade, and the next one too", async ({ scene }) => {
  await install(scene);
  const run = await upgrade(scene, () => report(scene, "False", "ReconcileError", "no database"));
  expect(run.message).toBe(
    "Failed at widget/first: it was healthy before the upgrade, and now Ready is False (ReconcileError: no database)",
  );
  expect((await scene.apply(release(scene, "1.1.1"), { settleMs: 1000 })).message).toContain("it was healthy before");
});

test("one that failed before is not compared with the new version", async ({ scene }) => {
  await install(scene, "False");
  const run = await upgrade(scene, async () => {});
  expect(run.outcome).toBe("succeeded");
  expect(run.notVerified).toMatchObject([
    { object: { name: "web" }, reason: "its log was not read: no container runs in the sandbox" },
  ]);
});

test("one that is being worked on is waited for", async ({ scene }) => {
  await install(scene);
  const running = upgrade(scene, () => report(scene, "False", "Migrating"));
  await eventually(async () =>
    expect((await scene.status()).waitingOn).toMatchObject([{ reason: "Ready is False (Migrating)" }]),
  );
  await report(scene, "True");
  expect((await running).outcome).toBe("succeeded");
});

test("the wait stays on record while the resources are being read again", async ({ scene }) => {
  await install(scene);
  const running = upgrade(scene, () => report(scene, "False", "Migrating"));
  const reasons = async () => (await scene.status()).waitingOn.map(({ reason }) => reason);
  await eventually(async () => expect(await reasons()).toEqual(["Ready is False (Migrating)"]));

  const duringLook = await new Promise((resolve) => {
    scene.proxy.intercept = async ({ path }) => {
      // Longer than the ledger waits before it records a change.
      if (path.endsWith("/widgets")) resolve(await pause(2000).then(reasons));
    };
  });
  scene.proxy.intercept = undefined;
  await report(scene, "True");
  expect([duringLook, (await running).outcome]).toEqual([["Ready is False (Migrating)"], "succeeded"]);
});

test("a confirmed denial fails the upgrade with the smallest rule, which pawl does not grant", async ({ scene }) => {
  await install(scene);
  const run = await upgrade(scene, () => report(scene, "False", "Waiting", refusal(scene)));
  expect(run.message).toBe(
    `Failed at deployment/web: it is ready, but its ServiceAccount web may not get pods in ${scene.home}`,
  );
  expect(run.findings.at(-1)).toMatchObject({
    rule: "permission-missing",
    severity: "error",
    remedy: expect.stringContaining('- apiGroups: [""]\n  resources: ["pods"]\n  verbs: ["get"]'),
  });
  expect(run.writes).toEqual(["apply deployments/web"]);
});

test.for([
  ["the server does not confirm", "web", [reads("pods")], {}],
  ["is another account's", "other", [], {}],
  ["is waived", "web", [], { waivers: [{ rule: "permission-missing" }] }],
] as const)("a denial that %s does not count", async ([, user, more, options], { scene }) => {
  await install(scene);
  const run = await upgrade(scene, () => report(scene, "False", "ReconcileError", refusal(scene, user)), options, [
    ...more,
  ]);
  expect(run.message).toContain("widget/first: it was healthy before");
  expect(run.findings.filter(({ severity }) => severity === "error")).toEqual([]);
});
