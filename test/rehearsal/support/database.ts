import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { KubeObject } from "../../../src/core/k8s/object.js";
import { RootFolder } from "../../e2e/support/images/root-folder.js";

export const IMAGE = "localhost/database-operator";
export const PASSWORD = "correct-horse-battery";
const GROUP = "rehearsal.pawl.dev";
const RBAC = "rbac.authorization.k8s.io";

/** A root file system with Node, busybox and the operator. */
export function buildImage(path: string): void {
  const root = new RootFolder(path);
  root.addProgram(process.execPath, "/usr/local/bin/node");
  root.copy(join(import.meta.dirname, "operator.mjs"), "/operator.mjs");
}

export function writeObjects(path: string, objects: readonly object[]): string {
  writeFileSync(path, objects.map((object) => JSON.stringify(object)).join("\n---\n"));
  return path;
}

/** A ServiceAccount with these rules in the whole cluster. */
export function accountWith(name: string, namespace: string, rules: object[]): KubeObject[] {
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
    { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name }, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    },
  ];
}

export function deploymentOf(name: string, namespace: string, spec: object): KubeObject {
  const labels = { app: name };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { serviceAccountName: name, ...spec } },
    },
  };
}

export function operatorRelease(version: string, ...faults: string[]): KubeObject[] {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const container = {
    name: "operator",
    image: `${IMAGE}:${version}`,
    command: ["node", "/operator.mjs"],
    env: [{ name: "FAULTS", value: faults.join() }],
    readinessProbe: { httpGet: { port: 8081 } },
  };
  return [
    {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `databases.${GROUP}` },
      spec: {
        group: GROUP,
        scope: "Namespaced",
        names: { kind: "Database", plural: "databases" },
        versions: [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }],
      },
    },
    ...accountWith("db-operator", "db", [
      {
        apiGroups: [GROUP],
        resources: ["databases", "databases/status"],
        verbs: ["get", "list", "watch", "patch", "update"],
      },
      { apiGroups: ["apps"], resources: ["statefulsets"], verbs: ["get", "create", "patch"] },
      { apiGroups: [""], resources: ["secrets"], verbs: ["get", "patch"], resourceNames: ["login", "unused"] },
      { apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["delete"] },
    ]),
    deploymentOf("db-operator", "db", { containers: [container] }),
  ];
}

export function database(name: string, replicas: number, more: object = {}): KubeObject {
  return {
    apiVersion: `${GROUP}/v1`,
    kind: "Database",
    metadata: { name, namespace: "shop" },
    spec: { replicas, secret: "login", ...more },
  };
}

export function secret(name: string, password: string): KubeObject {
  return { apiVersion: "v1", kind: "Secret", metadata: { name, namespace: "shop" }, stringData: { password } };
}

export const SAMPLES = [secret("login", PASSWORD), database("orders", 3), database("stock", 1)];
