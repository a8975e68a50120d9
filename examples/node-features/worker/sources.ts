import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Features, Source } from "../api.js";

type Found = [name: string, value: string][];

/** Where the pod has the node's folder of local features. */
export const LOCAL_MOUNT = "/features.d";

const CPU_FLAGS = ["aes", "asimd", "avx", "avx2", "avx512f", "sha_ni", "sse4_2", "sve", "svm", "vmx"];
const LABEL_PART = /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i;

const read = (...path: string[]): string => readFileSync(join(...path), "utf8").trim();
const pathsIn = (folder: string): string[] =>
  existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];

/** A container shares these files with its node, so they need no privilege. */
const READERS: Record<Source | "local", (root: string) => Found> = {
  cpu(root) {
    const flags = /^(?:flags|Features)\s*:(.*)$/m.exec(read(root, "proc/cpuinfo"))?.[1]?.split(" ") ?? [];
    return CPU_FLAGS.filter((flag) => flags.includes(flag)).map((flag) => [flag, "true"]);
  },
  kernel(root) {
    const [major = "", minor = ""] = read(root, "proc/sys/kernel/osrelease").split(/\D/);
    return Object.entries({ major, minor });
  },
  // Class and vendor: `0300_10de` is a display controller by NVIDIA.
  pci: (root) =>
    pathsIn(join(root, "sys/bus/pci/devices")).map((device) => [
      `${read(device, "class").slice(2, 6)}_${read(device, "vendor").slice(2)}`,
      "true",
    ]),
  local: (root) =>
    pathsIn(join(root, LOCAL_MOUNT))
      .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile())
      .flatMap((file) => read(file).split("\n"))
      .map((line) => {
        const [name = "", value = "true"] = line.trim().split(/=(.*)/);
        return [name, value];
      }),
};

/** What cannot be a label is left out, since it would make the server refuse all the rest. */
export function readFeatures(sources: readonly string[], root = "/"): Features {
  return Object.fromEntries(
    Object.entries(READERS)
      .filter(([source]) => sources.includes(source))
      .flatMap(([source, reader]): Found => reader(root).map(([name, value]) => [`${source}-${name}`, value]))
      .filter((feature) => feature.every((part) => LABEL_PART.test(part))),
  );
}
