import type { Ref } from "../../k8s/object.js";

/** One field's change. Values are rendered already, with credentials hidden. */
export interface FieldChange {
  path: string;
  before?: string;
  after?: string;
  /** The manager whose manual edit this undoes. */
  reclaimedFrom?: string;
}

/** One object's part in a plan's diff. */
export interface ObjectChange {
  object: Ref;
  change: "create" | "update" | "recreate" | "delete";
  fields: FieldChange[];
  /** Fields that the manifest sets, but that stay as an autoscaler or injector has them. */
  yielded: { path: string; manager: string }[];
}
