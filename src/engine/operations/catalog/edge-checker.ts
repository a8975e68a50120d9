import { createHash } from "node:crypto";
import type { Waiver } from "../../../core/checks/waivers.js";
import { PawlError } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import { newPool, sharedWith } from "../../../core/primitives/sharing.js";
import type { CheckResult, Finding, NotChecked } from "../../../core/release/finding.js";
import type { AuditReport, CheckedEdge } from "../../../core/release/reports/catalog-report.js";
import type { CatalogBundle, CatalogPackage } from "../../../inputs/repositories/olm/catalog.js";
import {
  type ContentOptions,
  type LoadedBundle,
  loadBundle,
  loadedFrom,
} from "../../../inputs/repositories/olm/content.js";
import type { Hop } from "../../../inputs/repositories/olm/route.js";
import type { FoundBundle } from "../../../inputs/sources/bundle/bundle-source.js";
import { isCsv } from "../../../inputs/sources/bundle/contents.js";
import type { InputFile } from "../../../inputs/sources/input/files.js";
import { documentsIn, type Located } from "../../../inputs/sources/manifests.js";
import type { Source } from "../../../inputs/sources/source.js";
import { checkOffline } from "../check.js";

export interface EdgeOptions extends Omit<ContentOptions, "parse"> {
  kubeVersion?: string;
  waivers?: readonly Waiver[];
  handover?: boolean;
  /** As for a source. Unless given, a mode that both bundles support. */
  watchNamespaces?: readonly string[];
}

type Parsed = Pick<Located, "value" | "line">;

/** Runs the offline check on the edges of one package. It reads each bundle once, and parses each distinct file once. */
export class EdgeChecker {
  readonly read: AuditReport["read"] = { files: 0, bytes: 0, parsedFiles: 0 };
  readonly #options: EdgeOptions;
  /** By the file's digest. */
  readonly #parsed = new Map<string, Parsed[]>();
  /** The document of each kind and name that was parsed last. */
  readonly #latest = new Map<string, unknown>();
  readonly #found = new Map<string, FoundBundle>();
  readonly #bundles = new Map<string, Promise<LoadedBundle>>();
  readonly #sources = new Map<string, Source>();
  readonly #edges = new Map<string, Promise<CheckedEdge>>();
  /** With open skipRanges the edges are the square of the versions, and most of what they say recurs. */
  readonly #finding = newPool<Finding>();
  readonly #gap = newPool<NotChecked>();

  constructor(options: EdgeOptions) {
    this.#options = options;
  }

  /** A field's line would take a second parse, so findings give the line of its document. */
  readonly parse = (files: readonly InputFile[]): Located[] =>
    files.flatMap((input) => {
      this.read.files++;
      this.read.bytes += input.bytes.length;
      return this.#documentsIn(input).map(({ value, line }) => ({ value, line, file: input.file, lineOf: () => line }));
    });

  /** For a bundle that was read while its package was indexed. Of two with one name, the first counts. */
  readonly onBundle = (name: string, found: FoundBundle): void => {
    if (!this.#found.has(name)) this.#found.set(name, found);
  };

  check(pkg: CatalogPackage, hop: Hop): Promise<CheckedEdge> {
    const key = JSON.stringify([hop.from.name, hop.to.name]);
    const edge = this.#edges.get(key) ?? this.#check(pkg, hop);
    this.#edges.set(key, edge);
    return edge;
  }

  /** A package's versions differ little, so each document is held as what it changes in its last version. */
  #documentsIn(input: InputFile): Parsed[] {
    const digest = createHash("sha256").update(input.bytes).digest("base64");
    const known = this.#parsed.get(digest);
    if (known) return known;
    const documents = documentsIn([input]).map((document) => {
      const key = isCsv(document)
        ? ""
        : JSON.stringify([stringAt(document.value, "kind"), stringAt(document.value, "metadata", "name")]);
      const value = this.#latest.has(key) ? sharedWith(this.#latest.get(key), document.value) : document.value;
      this.#latest.set(key, value);
      return { value, line: document.line };
    });
    this.#parsed.set(digest, documents);
    this.read.parsedFiles++;
    return documents;
  }

  async #check(pkg: CatalogPackage, { from, to, kind }: Hop): Promise<CheckedEdge> {
    const edge = {
      package: pkg.name,
      from: from.name,
      to: to.name,
      fromVersion: from.version,
      toVersion: to.version,
      kind,
    };
    try {
      const old = pkg.bundles.get(from.name);
      if (!old) throw new PawlError(`the catalog does not have ${from.name}`);
      return { ...edge, ...(await this.#compare(old, to)) };
    } catch (error) {
      this.#options.signal?.throwIfAborted();
      if (!(error instanceof PawlError)) throw error;
      return { ...edge, verdict: "unchecked", findings: [], notChecked: [{ what: "the upgrade", why: error.message }] };
    }
  }

  /** `pullImages` is left out: it stands for the bundles' images here, and not for the operators'. */
  async #compare(from: CatalogBundle, to: CatalogBundle): Promise<CheckResult> {
    const { kubeVersion, waivers, handover, signal } = this.#options;
    const [old, next] = [await this.#source(from), await this.#source(to)];
    const result = await checkOffline(old, next, { kubeVersion, waivers, handover, signal });
    return { ...result, findings: result.findings.map(this.#finding), notChecked: result.notChecked.map(this.#gap) };
  }

  async #source(bundle: CatalogBundle): Promise<Source> {
    const found = this.#found.get(bundle.name);
    const loading =
      this.#bundles.get(bundle.name) ??
      (found
        ? Promise.resolve(loadedFrom(bundle, found))
        : loadBundle(bundle, { ...this.#options, parse: this.parse }));
    this.#bundles.set(bundle.name, loading);
    const loaded = await loading;
    const { watchNamespaces } = this.#options;
    const source = this.#sources.get(bundle.name) ?? loaded.source({ watchNamespaces });
    this.#sources.set(bundle.name, source);
    return source;
  }
}
