import { onTestFinished } from "vitest";
import type { Environment } from "../../../src/core/primitives/environment.js";
import { openImage } from "../../../src/io/oci/image.js";
import type { PullOptions } from "../../../src/io/oci/options.js";
import { folderOf } from "../../inputs/sources/fixtures.js";
import { type RegistryOptions, TestRegistry } from "../../support/registry.js";

export async function registryOf(options?: RegistryOptions): Promise<TestRegistry> {
  const registry = await TestRegistry.start(options);
  onTestFinished(() => registry.stop());
  return registry;
}

/** An empty home, so no credentials, proxy or cache of the machine's. */
export function isolated(env: Environment = {}, homeFiles: Record<string, string> = {}) {
  return { env: { HOME: folderOf(homeFiles), ...env } };
}

export async function textsOf(image: string, options: PullOptions = isolated(), paths = ["/"]) {
  const files = await (await openImage(image, options)).files(paths);
  return Object.fromEntries([...files].map(([path, bytes]) => [path, Buffer.from(bytes).toString()]));
}
