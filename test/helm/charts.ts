import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { expect, inject } from "vitest";
import * as pawl from "../../src/engine/index.js";
import type { Scene } from "../engine/operations/apply/scene.js";

export interface ChartFiles {
  templates?: (object | string)[];
  crds?: object[];
  values?: object;
  metadata?: object;
  files?: Record<string, string>;
}

const textOf = (each: object | string) => (typeof each === "string" ? each : JSON.stringify(each));

/** Writes the chart `demo` in this version, and gives its folder. */
export async function chart(scene: Pick<Scene, "write">, version: string, content: ChartFiles): Promise<string> {
  const { templates = [], crds = [], values = {}, metadata, files } = content;
  const all = {
    "values.yaml": JSON.stringify(values),
    ...Object.fromEntries(templates.map((each, index) => [`templates/${index}.yaml`, textOf(each)])),
    ...Object.fromEntries(crds.map((each, index) => [`crds/${index}.yaml`, textOf(each)])),
    ...files,
  };
  for (const [path, text] of Object.entries(all)) await scene.write(`${version}/${path}`, text);
  const about = { apiVersion: "v2", name: "demo", version, ...metadata };
  return dirname(await scene.write(`${version}/Chart.yaml`, JSON.stringify(about)));
}

export function run(program: string, args: string[], env: object = {}) {
  const settings = { env: { ...process.env, KUBECONFIG: inject("kubeconfig"), ...env } };
  return new Promise<{ ok: boolean; stdout: string; stderr: string }>((resolve) =>
    execFile(program, args, settings, (error, stdout, stderr) => resolve({ ok: !error, stdout, stderr })),
  );
}

export const tryHelm = (scene: Scene, ...args: string[]) => run("helm", [...args, "-n", scene.home]);

export async function helm(scene: Scene, ...args: string[]): Promise<string> {
  const { ok, stdout, stderr } = await tryHelm(scene, ...args);
  expect(ok, stderr).toBe(true);
  return stdout;
}

export async function check(scene: Scene, folder: string, options: pawl.ClusterCheckOptions & pawl.SourceOptions = {}) {
  const source = await pawl.openSource(folder, options);
  await scene.admin.discover({ refresh: true });
  return pawl.checkCluster(scene.admin, source, { release: "demo", namespace: scene.home, ...options });
}

export async function checkOffline(
  from: string,
  to: string,
  options: pawl.OfflineCheckOptions & pawl.SourceOptions = {},
) {
  return pawl.checkOffline(await pawl.openSource(from, options), await pawl.openSource(to, options), options);
}

/** The errors and warnings, as `error api-missing`. */
export function alarmsIn({ findings }: Pick<pawl.CheckResult, "findings">): string[] {
  return findings.flatMap(({ severity, rule }) => (severity === "info" ? [] : `${severity} ${rule}`));
}
