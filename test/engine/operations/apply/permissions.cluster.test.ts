import { expect } from "vitest";
import { binding, configMap, deployment, role } from "./objects.js";
import { eventually, test } from "./scene.js";

const rule = (group: string, resource: string, verbs: string) => ({
  apiGroups: [group],
  resources: [resource],
  verbs: verbs.split(" "),
});
const secrets = (verbs: string) => rule("", "secrets", verbs);
const leases = (verbs: string) => rule("coordination.k8s.io", "leases", verbs);
const objects = (verbs: string) => [rule("", "configmaps", verbs), rule("apps", "deployments", verbs)];
const LEDGER = [secrets("get list create update delete"), leases("get create update delete")];

/** As docs/reference/access.md gives them. */
const ROLES = {
  onlooker: [secrets("get"), leases("get")],
  lister: [secrets("get list"), leases("get")],
  planner: [secrets("get"), ...objects("get create patch")],
  installer: [...LEDGER, ...objects("get create patch")],
  remover: [...LEDGER, ...objects("get delete"), rule("", "persistentvolumeclaims", "list")],
};

test("each command works with only the permissions that the manual names", async ({ scene }) => {
  for (const [name, rules] of Object.entries(ROLES)) {
    await scene.admin.create(scene.placed(role(rules, name)));
    await scene.admin.create(scene.placed(binding(name, [{ kind: "User", name }])));
  }
  const succeeds = async (user: keyof typeof ROLES, ...args: string[]) => {
    const { status, stdout, stderr } = await scene.run("--as", user, ...args);
    expect(status, `${args[0]}: ${stdout}${stderr}`).toBe(0);
    return stdout;
  };
  const version = (tag: string) => scene.file([configMap(), deployment("web", { tag })]);
  const [first, second] = [await version("1.0.0"), await version("1.1.0")];

  await eventually(() => succeeds("installer", "plan", "demo", first));
  await succeeds("installer", "apply", "demo", first, "--settle=1s");
  await Promise.all([
    succeeds("planner", "check", second, "--release=demo"),
    ...["status", "history", "wait"].map((command) => succeeds("onlooker", command, "demo")),
  ]);
  const { findings } = JSON.parse((await scene.run("--as=planner", "plan", "demo", second, "-o", "json")).stdout);
  expect(findings.map(({ rule, object }: any) => `${rule} ${object.kind}`)).toEqual([
    "installer-forbidden Secret",
    "installer-forbidden Lease",
  ]);
  expect(await succeeds("lister", "status")).toContain("demo");
  await succeeds("installer", "apply", "demo", second, "--settle=0");
  await succeeds("installer", "rollback", "demo", "--settle=0");
  await succeeds("remover", "uninstall", "demo");
  expect(await scene.live(deployment())).toBeUndefined();
});
