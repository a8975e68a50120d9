import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { load } from "js-yaml";
import { expect, onTestFinished } from "vitest";
import { InputError } from "../../../src/core/primitives/errors.js";
import type { Release } from "../../../src/core/release/release.js";
import { liveReader } from "../../../src/engine/observe/live-reader.js";
import { openSource } from "../../../src/inputs/sources/open.js";
import type { RenderContext, SourceOptions } from "../../../src/inputs/sources/source.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";

export const fixture = (path: string) => fileURLToPath(new URL(`../../fixtures/sources/${path}`, import.meta.url));
export const textOf = (path: string) => readFileSync(fixture(path), "utf8");

export const CSV = "manifests/kiln.clusterserviceversion.yaml";
export const CRD_FILE = "manifests/kilns.crd.yaml";
export const CONTEXT: RenderContext = {
  id: { name: "kiln", namespace: "studio" },
  isUpgrade: false,
  now: Date.UTC(2030, 0, 1),
};

/** A folder that goes with the test. */
export function folderOf(files: Record<string, string | Uint8Array> = {}): string {
  const folder = mkdtempSync(join(tmpdir(), "pawl-sources-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

export const fileOf = (content: string | Uint8Array, name = "in.yaml") => join(folderOf({ [name]: content }), name);
export const configMap = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;

/** The sample bundle, with its CSV changed and files added. */
export function bundleWith(change: (csv: any) => unknown, files: Record<string, string> = {}): string {
  const csv = load(textOf(`bundle/${CSV}`));
  change(csv);
  return folderOf({
    [CSV]: JSON.stringify(csv, undefined, 2),
    [CRD_FILE]: textOf(`bundle/${CRD_FILE}`),
    "metadata/annotations.yaml": textOf("bundle/metadata/annotations.yaml"),
    ...files,
  });
}

export async function render(location: string, options: SourceOptions = {}, context: Partial<RenderContext> = {}) {
  return (await openSource(location, options)).render({ ...CONTEXT, ...context });
}

export const digestAt = async (location: string, options?: SourceOptions) =>
  (await openSource(location, options)).digest;
export const namesIn = ({ manifests }: Release) => manifests.map(({ object }) => object.metadata.name);
export const objectsIn = ({ manifests }: Release): any[] => manifests.map(({ object }) => object);
export const allOf = (release: Release, kind: string) => objectsIn(release).filter((object) => object.kind === kind);

export function manifestIn({ manifests }: Release, kind: string) {
  const found = manifests.filter(({ object }) => object.kind === kind);
  expect(found).toHaveLength(1);
  return found[0]!;
}

export const oneOf = (release: Release, kind: string): any => manifestIn(release, kind).object;

/** The message of the InputError that the work must end in. */
export async function refusalOf(work: Promise<unknown>): Promise<string> {
  const error = await work.then(
    () => undefined,
    (reason: unknown) => reason,
  );
  expect(error).toBeInstanceOf(InputError);
  return (error as InputError).message;
}

export const renderClusterOf = (cluster: Cluster) => liveReader({ cluster });
