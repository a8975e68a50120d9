import { stat } from "node:fs/promises";
import { join } from "node:path";
import { InputError, listed, parseJson } from "../../../core/primitives/index.js";
import { type JsonObject, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { publicNameOf } from "../../../io/http/url.js";
import { helmConfigFolder } from "../../../io/oci/credentials.js";
import { complaintIn } from "../programs/complaint.js";
import { runHelm } from "../programs/helm.js";
import { inScratchFolder } from "../programs/run.js";
import type { SourceOptions } from "../source.js";

const SHOWN = 8;
const ADDED = "pawl";

export class UnknownRepositoryError extends InputError {}

/** What helm's complaint about a repository means. It may quote a URL that holds a password. */
export function repositoryError(what: string, errors: string): InputError {
  const complaint = complaintIn(errors).replace(/\/\/[^\s/@]+@/g, "//");
  const isRefused = /\b40[13]\b|unauthorized|forbidden/i.test(complaint);
  const hint = isRefused ? '. The login was refused: give one with "helm repo add NAME URL --username USER"' : "";
  return new InputError(`${what}: ${complaint}${hint}`);
}

/** A repository's index, as helm knows it. */
export interface RepositoryIndex {
  /** What helm calls the repository, given `flags`. */
  name: string;
  flags: string[];
  /** Without credentials. */
  url: string;
  /** Why a version may be missing from it. */
  hint?: string;
  /** The newest first. A chart that it lacks is an error. */
  versionsOf(chart: string): Promise<{ version: string }[]>;
}

type Settings = Pick<SourceOptions, "env" | "signal">;

async function listOf(args: readonly string[], what: string, options: Settings): Promise<JsonObject[]> {
  const output = await runHelm([...args, "--output=json"], options, (errors) =>
    /no repositories/.test(errors) ? new UnknownRepositoryError(what) : repositoryError(what, errors),
  ).catch((error: unknown) => {
    if (!(error instanceof UnknownRepositoryError)) throw error;
  });
  return objectsAt(parseJson(output?.toString().trim() || "[]"));
}

/** A mistyped path looks like `REPO/CHART` too, and is no reason to install helm. */
async function listConfigured(options: Settings): Promise<JsonObject[]> {
  const { env = process.env } = options;
  const file = env.HELM_REPOSITORY_CONFIG || join(helmConfigFolder(env), "repositories.yaml");
  if (!(await stat(file).catch(() => undefined))) return [];
  return listOf(["repo", "list"], "cannot read Helm's repositories", options);
}

function indexOf(about: Omit<RepositoryIndex, "versionsOf">, options: Settings): RepositoryIndex {
  const { name, flags, url, hint } = about;
  const search = (pattern: string, ...more: string[]): Promise<JsonObject[]> =>
    // Helm searches a chart's name between vertical tabs.
    listOf(
      ["search", "repo", ...flags, "--devel", "--regexp", `\v${name.replace(/\W/g, "\\$&")}/${pattern}`, ...more],
      `cannot read the index of ${url}`,
      options,
    );
  return {
    ...about,
    async versionsOf(chart) {
      const entries = await search(`${chart.replace(/\W/g, "\\$&")}\v`, "--versions");
      if (entries.length > 0) return entries.map((entry) => ({ version: stringAt(entry, "version") ?? "" }));
      const names = (await search("")).map((entry) => stringAt(entry, "name")?.slice(name.length + 1) ?? "");
      const alike = names.filter((other) => other.startsWith(chart.slice(0, 4)) || other.includes(chart));
      const others = names.length > 0 && `It has ${listed([...new Set([...alike, ...names])], SHOWN)}`;
      throw new InputError([`there is no chart ${chart} in ${url}`, others, hint].filter(Boolean).join(". "));
    },
  };
}

/**
 * Reads a repository by its URL, or by the name that Helm's configuration gives it. A URL that is configured gets those
 * credentials. Helm's configuration and cache are not changed.
 */
export async function withIndex<T>(
  repository: string,
  options: Settings,
  use: (index: RepositoryIndex) => Promise<T>,
): Promise<T> {
  const isUrl = repository.includes("://");
  if (isUrl && !URL.canParse(repository)) throw new InputError("the repository's address is not a valid URL");
  const bare = (url = ""): string => url.replace(/\/+$/, "");
  const configured = await listConfigured(options);
  const entry = configured.find((each) =>
    isUrl ? bare(stringAt(each, "url")) === bare(repository) : each.name === repository,
  );
  if (!entry && !isUrl) {
    const others =
      configured.length > 0
        ? `; it has ${listed(
            configured.map(({ name }) => String(name)),
            SHOWN,
          )}`
        : "";
    throw new UnknownRepositoryError(
      `Helm has no repository named ${repository}${others}. Add it with "helm repo add ${repository} URL"`,
    );
  }
  const [name, address] = [stringAt(entry, "name") ?? ADDED, stringAt(entry, "url") ?? repository];
  const url = bare(publicNameOf(new URL(address)));
  if (!isUrl)
    return use(indexOf({ name, url, flags: [], hint: `If it is new, run "helm repo update ${name}"` }, options));
  return inScratchFolder(async (scratch) => {
    const flags = [
      `--repository-cache=${scratch}`,
      ...(entry ? [] : [`--repository-config=${join(scratch, "repositories.yaml")}`]),
    ];
    const args = entry ? ["update", ...flags, "--", name] : ["add", ...flags, "--", name, address];
    await runHelm(["repo", ...args], options, (errors) => repositoryError(`cannot read the repository ${url}`, errors));
    return use(indexOf({ name, url, flags }, options));
  });
}
