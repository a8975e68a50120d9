import { shortened } from "../../core/primitives/index.js";
import type { Guard } from "../../core/release/need.js";

/** Why a part of an operator may not run. */
export type Uncertainty = Guard;

/** The likeliest to arise first. */
const KINDS: readonly Guard["kind"][] = ["state", "tolerated", "lifecycle", "setting"];
const MAX_TEXT_LENGTH = 160;

export function weightOf(uncertainty: Uncertainty | undefined): number {
  return uncertainty ? 1 + KINDS.indexOf(uncertainty.kind) + (uncertainty.avoided ? 1 : 0) : 0;
}

/** Of conditions that must all hold, the one least likely to: it says best why the need may not arise. */
export function strongest(...uncertainties: readonly (Uncertainty | undefined)[]): Uncertainty | undefined {
  return uncertainties.reduce(
    (best, uncertainty) => (weightOf(uncertainty) > weightOf(best) ? uncertainty : best),
    undefined,
  );
}

export function oneLine(text: string): string {
  return shortened(text.replace(/[\s\p{Cc}]+/gu, " ").trim(), MAX_TEXT_LENGTH);
}
