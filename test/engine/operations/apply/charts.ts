import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { inject } from "vitest";
import type { Scene } from "./scene.js";

/** The chart `shop`, with one template. Gives its folder. */
export async function writeChart(scene: Scene, version: string, template: string, defaults = ""): Promise<string> {
  await scene.write(`shop-${version}/templates/all.yaml`, template);
  await scene.write(`shop-${version}/values.yaml`, defaults);
  return dirname(await scene.write(`shop-${version}/Chart.yaml`, `apiVersion: v2\nname: shop\nversion: ${version}\n`));
}

export async function runHelm(scene: Scene, ...args: string[]): Promise<string> {
  return (await promisify(execFile)("helm", ["--kubeconfig", inject("kubeconfig"), "-n", scene.home, ...args])).stdout;
}
