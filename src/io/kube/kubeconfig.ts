import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { FAILSAFE_SCHEMA, loadAll, Type, YAMLException } from "js-yaml";
import { codeOf, decodeText, type Environment, InputError, type Origin } from "../../core/primitives/index.js";
import { isJsonObject, isList, type JsonObject } from "../../core/primitives/json.js";
import { describeFileError, KubeconfigEntry, scalarText } from "./kubeconfig-entry.js";
import { readSettingsFile } from "./settings.js";

const SECTIONS = ["cluster", "user", "context"] as const;
type Section = (typeof SECTIONS)[number];

export interface Kubeconfig extends Record<Section, Map<string, KubeconfigEntry>> {
  /** Where it was looked for, found or not. */
  files: string[];
  currentContext: string | undefined;
}

interface ParsedFile {
  root: JsonObject;
  originOf: (node: unknown) => Origin;
}

function scalarType(name: string, resolve: (text: string) => boolean, construct?: (text: string) => unknown): Type {
  return new Type(`tag:yaml.org,2002:${name}`, { kind: "scalar", resolve, construct });
}

/** A scalar gets a type only if its text can be had back, so that the namespace `0123` does not become `123`. */
const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalarType("merge", (text) => text === "<<"),
    scalarType(
      "null",
      (text) => /^(~|null|Null|NULL)$/.test(text),
      () => null,
    ),
    scalarType(
      "bool",
      (text) => text === "true" || text === "false",
      (text) => text === "true",
    ),
    scalarType("float", (text) => JSON.stringify(Number(text)) === text, Number),
  ],
});

function parse(text: string, file: string): ParsedFile {
  const lines = new Map<unknown, number>();
  const opened: number[] = [];
  let documents: unknown[];
  try {
    documents = loadAll(text, null, {
      schema: SCHEMA,
      json: true,
      listener: (event, state) => {
        if (event === "open") opened.push(state.line + 1);
        else lines.set(state.result, opened.pop() ?? 1);
      },
    });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The parser's message quotes the file, and so may a reason about an alias or a tag. That text may be a password.
    const reason = error.reason.replace(/(alias|tag)\b.*/s, "$1");
    const line = (error.mark as YAMLException["mark"] | undefined)?.line ?? 0;
    throw new InputError(`the kubeconfig is not valid YAML: ${reason}`, { file, line: line + 1 });
  }
  const originOf = (node: unknown): Origin => ({ file, line: lines.get(node) ?? 1 });
  const [root = {}, surplus] = documents.filter((document) => document != null);
  if (surplus !== undefined) {
    const remedy = "keep each in a file of its own, and list the files in KUBECONFIG";
    throw new InputError(`the kubeconfig holds more than one document; ${remedy}`, originOf(surplus));
  }
  if (!isJsonObject(root) || (root.kind ?? "Config") !== "Config") {
    throw new InputError("not a kubeconfig: expected a map of kind Config", { file, line: 1 });
  }
  return { root, originOf };
}

function entriesOf({ root, originOf }: ParsedFile, section: Section): Map<string, KubeconfigEntry> {
  const items = root[`${section}s`] ?? [];
  if (!isList(items)) throw new InputError(`${section}s must be a list`, originOf(items));
  const entries = new Map<string, KubeconfigEntry>();
  for (const item of items) {
    const fields = isJsonObject(item) ? (item[section] ?? {}) : undefined;
    if (!isJsonObject(item) || !isJsonObject(fields)) {
      throw new InputError(`each of ${section}s must be a map with a name and a ${section}`, originOf(item));
    }
    const name = scalarText(item.name) ?? "";
    if (entries.has(name)) throw new InputError(`${section} "${name}" is defined twice`, originOf(item));
    entries.set(name, new KubeconfigEntry(`${section} "${name}"`, fields, originOf(item)));
  }
  return entries;
}

export function usersIn(text: string, file: string): Map<string, KubeconfigEntry> {
  return entriesOf(parse(text, file), "user");
}

async function read(file: string, required: boolean): Promise<ParsedFile | undefined> {
  let bytes: Buffer;
  try {
    bytes = await readSettingsFile(file);
  } catch (error) {
    if (!required && ["ENOENT", "ENOTDIR"].includes(codeOf(error) ?? "")) return undefined;
    throw new InputError(`cannot read the kubeconfig ${file}: ${describeFileError(error)}`);
  }
  return parse(decodeText(bytes, file), file);
}

function filesNamedBy(env: Environment): string[] {
  if (env.KUBECONFIG) return [...new Set(env.KUBECONFIG.split(delimiter).filter((file) => file !== ""))];
  return [join(env.HOME || homedir(), ".kube", "config")];
}

/** Merges as kubectl does: the first file to set the current context, or to define a name, wins it whole. */
export async function loadKubeconfig(explicitFile: string | undefined, env: Environment): Promise<Kubeconfig> {
  const files = explicitFile ? [explicitFile] : filesNamedBy(env);
  const merged: Kubeconfig = {
    files,
    currentContext: undefined,
    cluster: new Map(),
    user: new Map(),
    context: new Map(),
  };
  for (const file of files) {
    const parsed = await read(file, file === explicitFile);
    if (!parsed) continue;
    merged.currentContext ||= scalarText(parsed.root["current-context"]);
    for (const section of SECTIONS) merged[section] = new Map([...entriesOf(parsed, section), ...merged[section]]);
  }
  return merged;
}
