import { lstat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { counted, decodeLeniently, InputError } from "../../../core/primitives/index.js";
import type { Dump } from "../../../core/release/cluster-reader.js";
import type { NotChecked } from "../../../core/release/finding.js";
import { type InputFile, isManifestName, namesIn, readInputFile, statOf } from "../input/files.js";
import type { SourceOptions } from "../source.js";
import { gatheredLogRef, readGiven, readLogFile, refuseArchive, splitSections } from "./logs.js";
import { objectsIn } from "./objects.js";
import { stampIn, whenTaken } from "./taken-at.js";

/** Parts of a must-gather that are large, and hold neither objects nor an operator's log. */
const PASSED_OVER = new Set(["host_service_logs", "audit_logs", "monitoring", "etcd_info", "network_logs"]);

/** Gathers a dump a file at a time: a must-gather is far larger than any source. */
class Gathering {
  readonly dump: Omit<Dump, "takenAt"> = { objects: [], listed: [], logs: [] };
  readonly faults: InputError[] = [];
  readonly times = { stamped: 0, modified: 0 };

  addText(input: InputFile, mayHoldObjects: boolean): void {
    refuseArchive(input);
    const { file } = input;
    const { rest, logs } = splitSections(decodeLeniently(input.bytes), file);
    for (const { of, log } of logs) this.dump.logs.push({ of, file, read: async () => log });
    if (!mayHoldObjects) {
      if (logs.length === 0) this.dump.logs.push({ file, read: () => readLogFile(file) });
      return;
    }
    const { objects, listed } = objectsIn(rest, file);
    for (const object of objects) this.dump.objects.push(object);
    this.dump.listed.push(...listed);
  }

  async #addFile(file: string): Promise<void> {
    const name = basename(file);
    const of = gatheredLogRef(resolve(file));
    if (isManifestName(name)) {
      this.times.modified = Math.max(this.times.modified, (await statOf(file)).mtimeMs);
      this.addText(await readInputFile(file), true);
    } else if (name === "timestamp") {
      this.times.stamped ||= stampIn(decodeLeniently((await readInputFile(file)).bytes));
    } else if (/\.txt$/i.test(name)) {
      this.addText(await readInputFile(file), false);
    } else if (/\.log$/i.test(name)) {
      this.dump.logs.push({ of, file, read: () => readLogFile(file) });
    }
  }

  /** Links are not followed: a dump comes from elsewhere, and must not lead to files outside it. */
  async addFolder(folder: string, signal: AbortSignal | undefined): Promise<void> {
    const names = await namesIn(folder);
    const isMustGather = names.includes("cluster-scoped-resources");
    for (const name of names) {
      signal?.throwIfAborted();
      if (name.startsWith(".") || (isMustGather && PASSED_OVER.has(name))) continue;
      const path = join(folder, name);
      try {
        const stats = await lstat(path).catch(() => statOf(path));
        if (stats.isDirectory()) await this.addFolder(path, signal);
        else if (stats.isFile()) await this.#addFile(path);
        else if (stats.isSymbolicLink()) this.faults.push(new InputError(`${path} is a link, which is not followed`));
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        this.faults.push(error);
      }
    }
  }
}

/**
 * A must-gather, the output of `kubectl cluster-info dump` or `kubectl get -o yaml`, as a folder, a file or `-`.
 * In a folder, a file that cannot be read is reported and does not hide the others.
 */
export async function readDump(
  location: string,
  options: SourceOptions = {},
): Promise<{ dump: Dump; notChecked: NotChecked[] }> {
  const gathering = new Gathering();
  const stats = location === "-" ? undefined : await statOf(location);
  if (stats?.isDirectory()) {
    await gathering.addFolder(location, options.signal);
  } else {
    gathering.addText(await readGiven(location, options), true);
    gathering.times.modified = stats?.isFile() ? stats.mtimeMs : Date.now();
  }
  const { dump, faults, times } = gathering;
  if (dump.objects.length + dump.listed.length + dump.logs.length === 0) {
    throw (
      faults[0] ??
      new InputError(
        `${location === "-" ? "standard input" : location} holds no Kubernetes objects; ` +
          "give a must-gather, a cluster-info dump or the output of kubectl get -o yaml, or a log with --logs",
      )
    );
  }
  const { takenAt, uncertainties } = whenTaken(dump.objects, times);
  const unread = faults.slice(0, 1).map(({ message }) => ({
    what: `${counted(faults.length, "file")} of the dump`,
    why: faults.length > 1 ? `${message}, and others` : message,
  }));
  return { dump: { ...dump, takenAt }, notChecked: [...unread, ...uncertainties] };
}
