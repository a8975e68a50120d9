// An operator that runs, with its account and roles, and the callers who install it.
import { expect } from "vitest";
import type { JsonObject } from "../../../src/core/primitives/json.js";
import type { CheckResult } from "../../../src/core/release/finding.js";
import { type AssessOptions, assess } from "../../../src/engine/operations/assess.js";
import { renderRelease } from "../../../src/engine/operations/render.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { deployment, GROUP, plain } from "./kilns.js";
import { connectForTest, type Scene } from "./scene.js";
import { type Inline, sourceOf } from "./support.js";

const RBAC = "rbac.authorization.k8s.io";

export const ACCOUNT = plain("v1", "ServiceAccount");
export const READ = ["get", "list", "watch"];

export function rule(group: string, resource: string, verbs = ["*"], more: JsonObject = {}): JsonObject {
  return { apiGroups: [group], resources: [resource], verbs, ...more };
}

export const OWN_KINDS = rule(GROUP, "kilns");

export function operator(container: JsonObject = {}, pod: JsonObject = {}, spec: JsonObject = {}): any {
  const { template, ...rest } = deployment(undefined, container).spec;
  const podSpec = { serviceAccountName: "kiln", ...template.spec, ...pod };
  return { ...deployment(), spec: { ...rest, replicas: 1, template: { ...template, spec: podSpec }, ...spec } };
}

export const image = (tag: string): JsonObject => ({ image: `registry.test/kiln:${tag}` });
export const NEWER = image("1.1.0");
export const RECREATE = { strategy: { type: "Recreate" } };

export function role(rules: JsonObject[], name = "kiln", kind = "Role"): any {
  return plain(`${RBAC}/v1`, kind, { rules }, name);
}

export function binding(
  roleName = "kiln",
  roleKind = "Role",
  subject: JsonObject = { kind: "ServiceAccount", name: "kiln" },
): any {
  const roleRef = { apiGroup: RBAC, kind: roleKind, name: roleName };
  return plain(`${RBAC}/v1`, "RoleBinding", { roleRef, subjects: [subject] }, roleName);
}

/** The account `kiln`, with these rules in its namespace. */
export function granted(...rules: JsonObject[]): any[] {
  return [ACCOUNT, role(rules), binding()];
}

export function grantedEverywhere(...rules: JsonObject[]): any[] {
  const subject = { kind: "ServiceAccount", name: "kiln", namespace: "default" };
  return [
    ACCOUNT,
    role(rules, "kiln", "ClusterRole"),
    { ...binding("kiln", "ClusterRole", subject), kind: "ClusterRoleBinding" },
  ];
}

/** A connection for a user who has a built-in role, such as `admin`, in the scene's namespace only. */
export async function namespaceUser({ install, namespace }: Scene, builtInRole: string): Promise<Cluster> {
  const name = `${namespace}-${builtInRole}`;
  await install([binding(builtInRole, "ClusterRole", { apiGroup: RBAC, kind: "User", name })]);
  const user = await connectForTest({ as: name });
  const account = { apiVersion: "v1", kind: "ServiceAccount", namespace, name: "default" };
  await expect.poll(() => user.get(account).catch(() => undefined), { timeout: 30_000 }).toBeDefined();
  return user;
}

/** Runs every rule as `plan` and `apply` do. */
export async function assessInstall(
  scene: Pick<Scene, "cluster" | "namespace">,
  to: Inline,
  options: Partial<AssessOptions> = {},
  cluster = scene.cluster,
): Promise<CheckResult> {
  const id = { name: "kiln", namespace: scene.namespace };
  const release = await renderRelease(await sourceOf(to), { id, isUpgrade: true, cluster });
  return (
    await assess(cluster, release, { id, inventory: new Map(), runsHook: () => true, installs: true, ...options })
  ).result;
}
