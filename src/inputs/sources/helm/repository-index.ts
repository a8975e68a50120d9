import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { digestOf } from "../../../core/primitives/digest.js";
import type { Environment } from "../../../core/primitives/index.js";
import { InputError, listed } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { objectAt, objectsAt, stringAt, valueAt } from "../../../core/primitives/json.js";
import { publicNameOf } from "../../../io/http/url.js";
import { cacheDirectory } from "../../../io/oci/cache-directory.js";
import { newestFirst } from "../input/choose-version.js";
import { documentsIn } from "../manifests.js";
import type { SourceOptions } from "../source.js";
import type { ChartRepository } from "./repositories.js";
import { bareUrl, fetchFrom, readConfiguredRepositories, withLogin } from "./repositories.js";

const SHOWN = 8;

export class UnknownRepositoryError extends InputError {}

type Settings = Pick<SourceOptions, "env" | "signal" | "login" | "indexes">;

/** The part of an index that each chart has, where it is laid out as Helm writes it. Most of a large one is never parsed. */
function sectionsIn(bytes: Buffer): Map<string, Buffer> | undefined {
  const text = bytes.toString("latin1");
  const [heading, indent] = /^entries: *\r?\n(?=( +)[^\s#-])/m.exec(text) ?? [];
  // An alias may refer to another chart's part.
  if (!heading || /^ +(?:- |[\w-]+: )&\w+\s/m.test(text)) return undefined;
  const keys = new RegExp(`^(?:${indent}["']?(\\w[^\\s"':]*)["']?:|[^\\s#])`, "gm");
  keys.lastIndex = text.search(/^entries:/m) + heading.length;
  const sections = new Map<string, Buffer>();
  for (let key = keys.exec(text); key?.[1] !== undefined; ) {
    const next = keys.exec(text);
    const part = bytes.subarray(key.index, next?.index);
    sections.set(part.toString("utf8", 0, key[0].length).replace(/^[\s"']+|["':]+$/g, ""), part);
    key = next;
  }
  return sections;
}

/** A repository's `index.yaml`. */
export class RepositoryIndex {
  readonly repository: ChartRepository;
  /** Without credentials. */
  readonly url: string;
  /** Why a version may be missing from it. */
  readonly hint: string | undefined;
  readonly #charts: Map<string, unknown>;

  constructor(repository: ChartRepository, bytes: Buffer, hint?: string) {
    this.repository = repository;
    this.url = bareUrl(publicNameOf(repository.address));
    this.hint = hint;
    const charts = sectionsIn(bytes) ?? objectAt(this.#parse(bytes), "entries");
    if (!charts) throw new InputError(`cannot read the repository ${this.url}: its index.yaml lists no charts`);
    this.#charts = charts instanceof Map ? charts : new Map(Object.entries(charts));
  }

  has(chart: string): boolean {
    return this.#charts.has(chart);
  }

  /** Each version's `Chart.yaml` and `urls`, the newest first. A chart that it lacks is an error. */
  entriesOf(chart: string): (JsonObject & { version: string })[] {
    const known = this.#charts.get(chart);
    if (known === undefined) throw this.#absence(chart);
    if (known instanceof Buffer) this.#charts.set(chart, valueAt(this.#parse(known), chart) ?? []);
    const byVersion = new Map(
      objectsAt(this.#charts.get(chart))
        .reverse()
        .map((entry) => [String(entry.version), entry]),
    );
    return newestFirst([...byVersion.keys()]).map((version) => ({ ...byVersion.get(version), version }));
  }

  #parse(bytes: Buffer): unknown {
    return documentsIn([{ file: `${this.url}/index.yaml`, bytes }])[0]?.value;
  }

  #absence(chart: string): InputError {
    const names = [...this.#charts.keys()];
    const alike = names.filter((other) => other.startsWith(chart.slice(0, 4)) || other.includes(chart));
    const others = names.length > 0 && `It has ${listed([...new Set([...alike, ...names])], SHOWN)}`;
    return new InputError([`there is no chart ${chart} in ${this.url}`, others, this.hint].filter(Boolean).join(". "));
  }
}

/** The cache's file holds the ETag on its first line. A cache that cannot be written only costs a download. */
async function downloadIndex(repository: ChartRepository, options: Settings): Promise<Buffer> {
  const file = join(cacheDirectory(options.env ?? process.env), "indexes", digestOf(publicNameOf(repository.address)));
  const cached = await readFile(file).catch(() => Buffer.of());
  const lineEnd = cached.indexOf("\n");
  const { bytes, etag } = await fetchFrom(
    repository,
    "index.yaml",
    options,
    cached.toString("latin1", 0, Math.max(0, lineEnd)),
  );
  if (!bytes) return cached.subarray(lineEnd + 1);
  const draft = `${file}.${randomUUID()}`;
  const store = async (): Promise<void> => {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(draft, [`${etag}\n`, bytes]);
    await rename(draft, file);
  };
  if (etag) await store().catch(() => {});
  return bytes;
}

/** What `helm repo update` last fetched, which is what Helm itself would use. */
async function readHelmsCopy(repository: ChartRepository, env: Environment): Promise<RepositoryIndex> {
  const home = env.HOME || homedir();
  const caches = env.XDG_CACHE_HOME || join(home, process.platform === "darwin" ? "Library/Caches" : ".cache");
  const folder = env.HELM_REPOSITORY_CACHE || join(env.HELM_CACHE_HOME || join(caches, "helm"), "repository");
  const update = `run "helm repo update ${repository.name}"`;
  const bytes = await readFile(join(folder, `${repository.name}-index.yaml`)).catch(() => {
    throw new InputError(`Helm has no index of the repository ${repository.name}; ${update}`);
  });
  return new RepositoryIndex(repository, bytes, `If it is new, ${update}`);
}

async function readIndex(location: string, options: Settings): Promise<RepositoryIndex> {
  const { env = process.env, login } = options;
  const isUrl = location.includes("://");
  if (isUrl && !URL.canParse(location)) throw new InputError("the repository's address is not a valid URL");
  const configured = await readConfiguredRepositories(env);
  const entry = configured.find(({ name, settings }) =>
    isUrl ? bareUrl(stringAt(settings, "url") ?? "") === bareUrl(location) : name === location,
  );
  // Another scheme is that of a plugin, which only Helm can run.
  if (entry && !/^https?:\/\//i.test(location)) return readHelmsCopy(entry, env);
  if (!/^https?:\/\//i.test(location)) {
    const others =
      configured.length > 0
        ? `; it has ${listed(
            configured.map(({ name = "" }) => name),
            SHOWN,
          )}`
        : "";
    const [what, name] = isUrl ? [`at ${publicNameOf(new URL(location))}`, "NAME"] : [`named ${location}`, location];
    throw new UnknownRepositoryError(
      `Helm has no repository ${what}${others}. Add it with "helm repo add ${name} URL"`,
    );
  }
  const repository = { ...entry, address: withLogin(entry?.address ?? new URL(location), login) };
  return new RepositoryIndex(repository, await downloadIndex(repository, options));
}

/**
 * Reads a repository by its URL, or by the name that Helm's configuration gives it. A URL that is configured gets that
 * login. Helm's configuration and cache are not changed.
 */
export function openIndex(location: string, options: Settings): Promise<RepositoryIndex> {
  const key = digestOf([bareUrl(location), options.login]);
  const index = options.indexes?.get(key) ?? readIndex(location, options);
  options.indexes?.set(key, index);
  return index;
}
