import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { codeOf, InputError, messageOf, PawlError } from "../../core/primitives/index.js";
import { booleanAt, numberAt, objectsAt, stringAt, valueAt } from "../../core/primitives/json.js";
import { removeTree } from "../oci/remove-tree.js";
import { endProcess, identify, isRunning, type ProcessIdentity } from "./process-identity.js";

/** All that a sandbox keeps in its directory, beside its records. Nothing else there is ever deleted. */
export const ENTRIES = { kubeconfig: "kubeconfig", auditLog: "audit.log", logs: "logs", run: "run" } as const;

/** Who holds a sandbox's directory, and what it runs. */
export interface SandboxRecord {
  /** Absent once it has let go. */
  owner: ProcessIdentity | undefined;
  /** The owner exists only to run the sandbox, so `down` may end it. */
  supervised: boolean;
  audit: boolean;
  programs: (ProcessIdentity & { name: string })[];
  /** Set once the sandbox is usable. */
  server: string | undefined;
  /** Set along with `server`, except by an earlier pawl. */
  kubeVersion: string | undefined;
}

export class SandboxBusyError extends PawlError {
  override readonly name = "SandboxBusyError";
}

// Each owner makes the next record, exclusively. Replacing a stale lock file instead would let two takers both win.
const RECORD = /^pawl-sandbox\.(\d+)\.json$/;
const DRAFT = /^pawl-sandbox\.[\da-f-]{36}\.draft$/;

function recordPath(directory: string, generation: number): string {
  return join(directory, `pawl-sandbox.${generation}.json`);
}

function entriesOf(directory: string): string[] {
  try {
    return fs.readdirSync(directory);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return [];
    throw new InputError(`cannot use ${directory} as a sandbox's directory: ${messageOf(error)}`);
  }
}

function identityAt(value: unknown): ProcessIdentity | undefined {
  const [pid, start] = [numberAt(value, "pid"), stringAt(value, "start")];
  return pid !== undefined && start !== undefined ? { pid, start } : undefined;
}

function readRecordFile(path: string): SandboxRecord {
  let stored: unknown;
  try {
    stored = JSON.parse(fs.readFileSync(path, "utf8"));
  } catch {
    // A record that a power cut tore, or that `down` has just removed, names no running process.
  }
  return {
    owner: identityAt(valueAt(stored, "owner")),
    supervised: booleanAt(stored, "supervised") ?? false,
    audit: booleanAt(stored, "audit") ?? false,
    programs: objectsAt(stored, "programs").flatMap((program) => {
      const identity = identityAt(program);
      return identity ? [{ name: stringAt(program, "name") ?? "", ...identity }] : [];
    }),
    server: stringAt(stored, "server"),
    kubeVersion: stringAt(stored, "kubeVersion"),
  };
}

function latestGeneration(directory: string): number {
  const entries = entriesOf(directory).filter((entry) => !DRAFT.test(entry));
  const latest = Math.max(0, ...entries.map((entry) => Number(RECORD.exec(entry)?.[1] ?? 0)));
  if (latest === 0 && entries.length > 0) {
    throw new InputError(`${directory} holds other files and is not a sandbox's directory; name a new or empty one`);
  }
  // Records say which processes to end, so another user's are not trusted.
  if (latest > 0 && fs.statSync(directory).uid !== process.getuid?.()) {
    throw new InputError(`${directory} belongs to another user`);
  }
  return latest;
}

/** Undefined if the directory is absent or empty. One that is not a sandbox's is refused. */
export function readRecord(directory: string): SandboxRecord | undefined {
  const generation = latestGeneration(directory);
  return generation === 0 ? undefined : readRecordFile(recordPath(directory, generation));
}

function writeWhole(directory: string, record: SandboxRecord, publish: (draft: string) => void): void {
  const draft = join(directory, `pawl-sandbox.${randomUUID()}.draft`);
  fs.writeFileSync(draft, JSON.stringify(record), { mode: 0o600 });
  try {
    publish(draft);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

function makePrivate(directory: string): void {
  try {
    fs.mkdirSync(directory, { recursive: true, mode: 0o700 });
    if (fs.statSync(directory).uid !== process.getuid?.()) throw new Error("it belongs to another user");
    fs.chmodSync(directory, 0o700);
  } catch (error) {
    throw new InputError(`cannot use ${directory} as a sandbox's directory: ${messageOf(error)}`);
  }
}

export interface HeldDirectory {
  update(change: Partial<SandboxRecord>): void;
  /** Deletes the sandbox's files, and the directory if that empties it. */
  remove(): void;
}

/** Takes the directory for this process, and clears away what a dead owner left in it or left running. */
export async function holdDirectory(
  directory: string,
  settings: Pick<SandboxRecord, "supervised" | "audit">,
): Promise<HeldDirectory> {
  const latest = latestGeneration(directory);
  const previous = readRecordFile(recordPath(directory, latest));
  const busy = new SandboxBusyError(`a sandbox already runs in ${directory}`);
  if (previous.owner && isRunning(previous.owner)) throw busy;

  makePrivate(directory);
  const path = recordPath(directory, latest + 1);
  let record: SandboxRecord = { ...previous, ...settings, owner: identify(process.pid), server: undefined };
  try {
    writeWhole(directory, record, (draft) => fs.linkSync(draft, path));
  } catch (error) {
    throw codeOf(error) === "EEXIST" ? busy : error;
  }
  const erase = (entry: string): void => removeTree(join(directory, entry));
  await Promise.all(previous.programs.map((program) => endProcess(program)));
  Object.values(ENTRIES).forEach(erase);

  return {
    update(change) {
      record = { ...record, ...change };
      if (fs.existsSync(path)) writeWhole(directory, record, (draft) => fs.renameSync(draft, path));
    },
    remove() {
      Object.values(ENTRIES).forEach(erase);
      for (const entry of entriesOf(directory)) if (RECORD.test(entry) || DRAFT.test(entry)) erase(entry);
      const isEmptied = fs.lstatSync(directory, { throwIfNoEntry: false })?.isDirectory() && !entriesOf(directory)[0];
      if (isEmptied) fs.rmdirSync(directory);
    },
  };
}

/** Removes the sandboxes with this prefix that a killed process of this user has left in `parent`. */
export async function removeAbandoned(parent: string, prefix: string): Promise<void> {
  for (const name of entriesOf(parent).filter((entry) => entry.startsWith(prefix))) {
    const directory = join(parent, name);
    try {
      // One with no record yet is about to get it.
      if (fs.lstatSync(directory).isDirectory() && readRecord(directory))
        (await holdDirectory(directory, { supervised: false, audit: false })).remove();
    } catch (error) {
      // It is in use, another user's, or being removed by another run.
      if (!(error instanceof PawlError) && codeOf(error) !== "ENOENT") throw error;
    }
  }
}
