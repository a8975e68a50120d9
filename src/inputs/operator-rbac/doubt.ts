import { shortened } from "../../core/primitives/wording.js";
import type { Guard } from "../../core/release/need.js";

/** Why a part of an operator may not run. */
export interface Doubt extends Guard {
  /** The default settings are known to skip it. */
  avoided?: boolean;
}

/** The likeliest to arise first. */
const KINDS: readonly Guard["kind"][] = ["state", "tolerated", "lifecycle", "setting"];
const LONGEST_TEXT = 160;

export function weightOf(doubt: Doubt | undefined): number {
  return doubt ? 1 + KINDS.indexOf(doubt.kind) + (doubt.avoided ? 1 : 0) : 0;
}

/** Of conditions that must all hold, the one least likely to: it says best why the need may not arise. */
export function strongest(...doubts: readonly (Doubt | undefined)[]): Doubt | undefined {
  return doubts.reduce((best, doubt) => (weightOf(doubt) > weightOf(best) ? doubt : best), undefined);
}

export function oneLine(text: string): string {
  return shortened(text.replace(/[\s\p{Cc}]+/gu, " ").trim(), LONGEST_TEXT);
}
