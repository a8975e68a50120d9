import { realpath, writeFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { InputError } from "../../../core/primitives/index.js";
import { type FieldPath, jsonEqual, stringAt, valueAt } from "../../../core/primitives/json.js";
import { readInputFile } from "../input/files.js";
import { documentsIn, type Located } from "../manifests.js";
import { inScratchFolder } from "../programs/run.js";
import type { SourceOptions } from "../source.js";
import { parseYamlDocuments } from "../yaml/documents.js";
import { build } from "./build.js";

const nameIn = ({ value }: Located): string => stringAt(value, "metadata", "name") ?? "";
const kindIn = ({ value }: Located): string | undefined => stringAt(value, "kind");

function identityOf(document: Located): string {
  return [kindIn(document), stringAt(document.value, "metadata", "namespace"), nameIn(document)].join("/");
}

/** Kustomize has built the source, so a failure to learn more about its files is no failure of it. */
export function orNothing(error: unknown): never[] {
  if (error instanceof InputError) return [];
  throw error;
}

/**
 * The local file that each object comes from. Kustomize tells that only when the top kustomization asks, so this is a
 * second build, of a wrapper; the objects that are installed come from the user's own.
 */
export async function originFiles(folder: string, options: SourceOptions): Promise<Map<string, string>> {
  const entries = inScratchFolder(async (scratch) => {
    const [wrapper, target] = [await realpath(scratch), await realpath(folder)];
    const kustomization = { resources: [relative(wrapper, target)], buildMetadata: ["originAnnotations"] };
    await writeFile(join(wrapper, "kustomization.yaml"), JSON.stringify(kustomization));
    return documentsIn([{ file: folder, bytes: await build(wrapper, options) }]).flatMap((document) => {
      const text = stringAt(document.value, "metadata", "annotations", "config.kubernetes.io/origin") ?? "";
      const origin = parseYamlDocuments(text, folder)[0]?.value;
      const path = stringAt(origin, "path") ?? stringAt(origin, "configuredIn");
      if (path === undefined || stringAt(origin, "repo") || path.includes(":/")) return [];
      return [[identityOf(document), join(folder, relative(target, resolve(wrapper, path)))] as const];
    });
  });
  return new Map(await entries.catch(orNothing));
}

/** A field that a patch or a transformer changed is not in the file as it is now, so it gets the object's line. */
function relocated(built: Located, file: string, candidates: readonly Located[]): Located {
  // A prefix or suffix may have been added to the name.
  const [written] = candidates
    .filter((each) => kindIn(each) === kindIn(built) && nameIn(built).includes(nameIn(each)))
    .sort((a, b) => nameIn(b).length - nameIn(a).length);
  const line = written?.line ?? 1;
  const lineOf = (path: FieldPath): number =>
    written && jsonEqual(valueAt(written.value, ...path), valueAt(built.value, ...path)) ? written.lineOf(path) : line;
  return { value: built.value, file, line, lineOf };
}

/** Moves built documents to where they were written, or else to the top of `kustomization`. */
export async function atOrigins(
  built: readonly Located[],
  files: ReadonlyMap<string, string>,
  kustomization: string,
): Promise<Located[]> {
  const written = new Map<string, Located[]>();
  for (const file of new Set(files.values())) {
    const documents = readInputFile(file).then((input) => documentsIn([input]));
    written.set(file, await documents.catch(orNothing));
  }
  return built.map((document) => {
    const file = files.get(identityOf(document)) ?? kustomization;
    return relocated(document, file, written.get(file) ?? []);
  });
}
