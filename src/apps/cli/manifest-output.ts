import { parseImage } from "../../core/k8s/image.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { InputError } from "../../core/primitives/index.js";
import { print } from "./streams.js";

export function checkPlacement(image: string, namespace: string): void {
  parseImage(image);
  if (!/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(namespace))
    throw new InputError(`"${namespace}" is not a namespace's name`);
}

/** Those that were given, as `run` takes them. */
export function durationArgs(durations: Record<string, number | undefined>): string[] {
  return Object.entries(durations).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}ms`));
}

export async function printObjects(objects: readonly KubeObject[]): Promise<void> {
  const { dump } = await import("js-yaml");
  print(
    objects
      .map((object) => dump(object, { noRefs: true }))
      .join("---\n")
      .trimEnd(),
  );
}
