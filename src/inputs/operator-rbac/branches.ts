import type { Budget } from "./budget.js";
import { holeFor, negated, type Piece, Rendering, type Truth, textOf, uncertaintyOf } from "./partial-value.js";
import { strongest, type Uncertainty } from "./uncertainty.js";

export interface Branch {
  /** The condition as written; empty for `else`. */
  source: string;
  truth: () => Truth;
  render: (uncertainty: Uncertainty | undefined) => Piece[];
}

export function piecesOf(value: unknown, budget: Budget): Piece[] {
  const pieces = value instanceof Rendering ? [...value.pieces] : [{ text: textOf(value) }];
  for (const { text } of budget.holding(pieces)) budget.holding(text);
  return pieces;
}

/** Uncertain lines are kept and marked. A part of a line cannot be, so it is dropped or becomes a hole. */
export function uncertain(pieces: Piece[], uncertainty: Uncertainty | undefined): Piece[] {
  if (!uncertainty || pieces.length === 0) return pieces;
  if (!pieces.some(({ text }) => text.includes("\n")))
    return uncertainty.avoided ? [] : [{ text: holeFor(uncertainty) }];
  const lines: Piece[] = [{ text: "\n" }, ...pieces, { text: "\n" }];
  return lines.map((piece) => ({ text: piece.text, uncertainty: strongest(uncertainty, piece.uncertainty) }));
}

/** Renders every branch of an `if`, each under the uncertainty that it is the one taken. */
export function renderBranches(branches: readonly Branch[]): Piece[] {
  let reached: Uncertainty | undefined;
  return branches.flatMap((branch) => {
    const truth = branch.truth();
    const uncertainty = strongest(uncertaintyOf(truth, `when ${branch.source}`), reached);
    reached = strongest(reached, uncertaintyOf(negated(truth), `unless ${branch.source}`));
    return uncertain(branch.render(uncertainty), uncertainty);
  });
}
