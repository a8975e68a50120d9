import type { Budget } from "./budget.js";
import { type Doubt, strongest } from "./doubt.js";
import { doubtOf, holeFor, negated, type Piece, Rendering, type Truth, textOf } from "./partial-value.js";

export interface Branch {
  /** The condition as written; empty for `else`. */
  source: string;
  truth: () => Truth;
  render: (doubt: Doubt | undefined) => Piece[];
}

export function piecesOf(value: unknown, budget: Budget): Piece[] {
  const pieces = value instanceof Rendering ? [...value.pieces] : [{ text: textOf(value) }];
  for (const { text } of budget.holding(pieces)) budget.holding(text);
  return pieces;
}

/** Whole lines in doubt are kept and marked. A part of a line cannot be, so it is dropped or becomes a hole. */
export function inDoubt(pieces: Piece[], doubt: Doubt | undefined): Piece[] {
  if (!doubt || pieces.length === 0) return pieces;
  if (!pieces.some(({ text }) => text.includes("\n"))) return doubt.avoided ? [] : [{ text: holeFor(doubt) }];
  const lines: Piece[] = [{ text: "\n" }, ...pieces, { text: "\n" }];
  return lines.map((piece) => ({ text: piece.text, doubt: strongest(doubt, piece.doubt) }));
}

/** Renders every branch of an `if`, each under the doubt that it is the one taken. */
export function renderBranches(branches: readonly Branch[]): Piece[] {
  let reached: Doubt | undefined;
  return branches.flatMap((branch) => {
    const truth = branch.truth();
    const doubt = strongest(doubtOf(truth, `when ${branch.source}`), reached);
    reached = strongest(reached, doubtOf(negated(truth), `unless ${branch.source}`));
    return inDoubt(branch.render(doubt), doubt);
  });
}
