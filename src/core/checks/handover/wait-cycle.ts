import type { FieldPath } from "../../primitives/json.js";

/** One reason why a new pod cannot become ready while an old one runs. */
export interface WaitCycle {
  path: FieldPath;
  /** A clause about the new pod. */
  cause: string;
  /** What removes the cause itself, as a sentence without its full stop. */
  cure: string;
}
