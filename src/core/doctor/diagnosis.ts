import type { KubeObject, Ref } from "../k8s/object.js";
import type { Origin } from "../primitives/index.js";
import type { Command, Commands } from "../release/commands.js";
import type { CheckResult, Finding, Severity } from "../release/finding.js";
import type { InstallerRef } from "../release/ownership/installer.js";
import type { DoctorContext } from "./context.js";
import type { LogReading } from "./logs/reading.js";

/** A sentence, a command to paste, or YAML to copy. */
export type RemedyLine = string | Command | { yaml: string };

/** One thing that is wrong. Its texts may hold others' words: `findingOf` makes them safe. */
export interface Problem {
  rule: string;
  severity: Severity;
  object: KubeObject | Ref;
  cause: string;
  evidence: (string | undefined)[];
  remedy: RemedyLine[];
  origin?: Origin;
}

/** `earlier` holds what the diagnoses before it found, so that an effect can point to its cause. */
export type Diagnosis = (context: DoctorContext, earlier: readonly Problem[]) => Promise<Problem[]>;

/** What `doctor` needs to know of an installer. */
export interface DoctorTraits {
  /** The command that undoes an installation's last change. */
  rollback?(commands: Commands, ref: InstallerRef): Command | undefined;
  /** Finds what is stuck in the tool's own records. */
  diagnose?: Diagnosis;
}

/** What a log shows by itself, with no cluster to ask. */
export type LogDiagnosis = (log: LogReading, commands: Commands) => Problem[];

export interface DoctorFinding extends Finding {
  /** The commands in the remedy, in order. Some are alternatives. */
  commands: string[];
}

export interface DoctorResult extends CheckResult {
  findings: DoctorFinding[];
}
