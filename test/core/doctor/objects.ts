import { mkdirSync, mkdtempSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { type DoctorResult, doctorOffline, type OfflineDoctorOptions } from "../../../src/engine/operations/doctor.js";

export const USER = "system:serviceaccount:shop:kiln";
export const NOW = Date.parse("2025-03-01T12:00:00Z");
export const WAITING = '{"level":"info","logger":"leader","msg":"Not the leader. Waiting."}\n';

export const ago = (seconds: number): string => new Date(NOW - seconds * 1000).toISOString();

export function refusal({ user = USER, verb = "get", resource = "jobs", group = "batch", namespace = "shop" } = {}) {
  return `${resource} "migrate" is forbidden: User "${user}" cannot ${verb} resource "${resource}" in API group "${group}" in the namespace "${namespace}"`;
}

/** An object in `shop` that is an hour old. */
export function made(apiVersion: string, kind: string, name: string, { metadata, ...fields }: any = {}): any {
  const own = { name, namespace: "shop", uid: `${kind}-${name}`, creationTimestamp: ago(3600) };
  return { apiVersion, kind, metadata: { ...own, ...metadata }, ...fields };
}

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }: any) {
  return { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] };
}

export const DEPLOYMENT = made("apps/v1", "Deployment", "kiln");

export function replicaSet(revision: number): any {
  const annotations = { "deployment.kubernetes.io/revision": String(revision) };
  return made("apps/v1", "ReplicaSet", `kiln-r${revision}`, { metadata: { annotations, ...ownedBy(DEPLOYMENT) } });
}

/** A pod of the Deployment `kiln`. `container` is merged into its container's status. */
export function pod(
  name: string,
  { revision = 1, ready = true, age = 3600, container, status, metadata, spec }: any = {},
) {
  const labels = { app: "kiln", "pod-template-hash": `r${revision}` };
  return made("v1", "Pod", name, {
    metadata: { labels, creationTimestamp: ago(age), ...ownedBy(replicaSet(revision)), ...metadata },
    spec: { serviceAccountName: "kiln", nodeName: "n1", containers: [{ name: "manager", image: "kiln:1" }], ...spec },
    status: {
      phase: "Running",
      conditions: [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: ago(age) }],
      containerStatuses: [
        { name: "manager", ready, restartCount: 0, state: { running: { startedAt: ago(age) } }, ...container },
      ],
      ...status,
    },
  });
}

export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(tmpdir(), "pawl-doctor-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    utimesSync(path, NOW / 1000, NOW / 1000);
  }
  return folder;
}

/** Diagnoses a must-gather that was taken at `NOW`. `logs` are by pod. */
export function examine(objects: object[], logs: Record<string, string> = {}, options: OfflineDoctorOptions = {}) {
  const files = Object.entries(logs).map(([name, text]) => [
    `namespaces/shop/pods/${name}/manager/manager/logs/current.log`,
    text,
  ]);
  const list = JSON.stringify({ apiVersion: "v1", kind: "List", items: objects });
  return doctorOffline({ from: folderWith({ "objects.json": list, ...Object.fromEntries(files) }), ...options });
}

/** `error crash-loop kiln`, for each finding. */
export function briefs({ findings }: DoctorResult): string[] {
  return findings.map(({ severity, rule, object }) => `${severity} ${rule} ${object.name}`);
}

export function textOf({ findings }: DoctorResult): string {
  return findings.map(({ message, remedy }) => `${message}\n${remedy}`).join("\n");
}

export function gapsOf({ notChecked }: DoctorResult): string {
  return notChecked.map(({ what, why }) => `${what}: ${why}`).join("\n");
}
