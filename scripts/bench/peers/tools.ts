import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { ensureBinaries } from "../../../src/io/sandbox/binaries.js";
import { PAWL } from "../measure.js";
import type { Version } from "./workload.js";

const FLOOR = fileURLToPath(new URL("floor.mjs", import.meta.url));

/** The command lines of one installer. */
export interface Tool {
  name: string;
  apply(version: Version): string[];
  uninstall(version: Version): string[];
}

/** kapp is among them only if it is on PATH. */
export async function availableTools(): Promise<Tool[]> {
  const { kubectl, helm } = await ensureBinaries(["kubectl", "helm"], {
    log: (line) => process.stderr.write(`${line}\n`),
  });
  const node = process.execPath;
  const kapp: Tool = {
    name: "kapp",
    apply: ({ manifests }) => ["kapp", "deploy", "--yes", "--app=bench", `--file=${manifests}`],
    uninstall: () => ["kapp", "delete", "--yes", "--app=bench"],
  };
  return [
    {
      name: "pawl",
      apply: ({ manifests }) => [node, PAWL, "apply", "bench", manifests, "--settle=0", "--timeout=20m"],
      uninstall: () => [node, PAWL, "uninstall", "bench", "--yes", "--timeout=20m"],
    },
    {
      name: "kubectl",
      apply: ({ manifests }) => [kubectl, "apply", "--server-side", `--filename=${manifests}`],
      // Its wait is a watch for each object in turn, which takes minutes.
      uninstall: ({ manifests }) => [
        kubectl,
        "delete",
        "--ignore-not-found",
        "--wait=false",
        `--filename=${manifests}`,
      ],
    },
    {
      name: "helm",
      apply: ({ chart }) => [helm, "upgrade", "--install", "bench", chart],
      uninstall: () => [helm, "uninstall", "bench", "--wait"],
    },
    ...(spawnSync("kapp", ["version"]).status === 0 ? [kapp] : []),
    {
      name: "floor",
      apply: ({ json }) => [node, FLOOR, "apply", json],
      uninstall: ({ json }) => [node, FLOOR, "delete", json],
    },
  ];
}
