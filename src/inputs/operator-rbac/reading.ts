import type { TypeRef } from "../../core/k8s/object.js";
import type { JsonObject } from "../../core/primitives/json.js";
import type { Budget } from "./budget.js";
import type { NeedList } from "./need-list.js";
import type { OperatorFiles } from "./operator-files.js";
import type { Watch } from "./watches.js";

/** The reading of what one watch runs. */
export interface Reading {
  files: OperatorFiles;
  watch: Watch;
  /** Every kind that the operator watches. */
  watched: readonly TypeRef[];
  /** Of the custom resource, with its defaults. */
  spec: JsonObject;
  list: NeedList;
  budget: Budget;
}
