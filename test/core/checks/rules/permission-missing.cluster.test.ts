import { expect, test } from "vitest";
import { briefs } from "../kilns.js";
import { ACCOUNT, assessInstall, binding, namespaceUser, operator, role, rule } from "../running.js";
import { newScene } from "../scene.js";

const RULE = "permission-missing";
const release = [ACCOUNT, role([rule("", "events", ["get"])]), binding(), operator({ args: ["--leader-elect"] })];
const LEASES = [rule("coordination.k8s.io", "leases")];

test("a binding from outside the release counts", async () => {
  const scene = await newScene();
  expect(briefs(RULE, await scene.check(release))).toEqual(["error kiln"]);
  const group = {
    apiGroup: "rbac.authorization.k8s.io",
    kind: "Group",
    name: `system:serviceaccounts:${scene.namespace}`,
  };
  await scene.install([role(LEASES, "locks"), binding("locks", "Role", group)]);
  expect(briefs(RULE, await scene.check(release))).toEqual([]);
});

test("an aggregated role of the cluster counts", async () => {
  const scene = await newScene();
  const boundTo = (name: string) => [ACCOUNT, binding(name, "ClusterRole"), release.at(-1)];
  expect(briefs(RULE, await scene.check(boundTo("view")))).toEqual(["error kiln"]);
  expect(briefs(RULE, await scene.check(boundTo("edit")))).toEqual([]);
});

test("a namespace's admin learns from the server of a binding that is out of sight", async () => {
  const scene = await newScene();
  const { namespace } = scene;
  const admin = await namespaceUser(scene, "admin");
  const found = async () => briefs(RULE, await assessInstall(scene, release, {}, admin));
  expect(await found()).toEqual(["error kiln"]);
  const everywhere = binding(namespace, "ClusterRole", { kind: "ServiceAccount", name: "kiln", namespace });
  await scene.install([role(LEASES, namespace, "ClusterRole"), { ...everywhere, kind: "ClusterRoleBinding" }]);
  await expect.poll(found, { timeout: 30_000 }).toEqual([]);
});
