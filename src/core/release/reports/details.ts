import type { Ref } from "../../k8s/object.js";
import type { ServiceAccountRef } from "../../k8s/rbac.js";
import type { Finding } from "../finding.js";

/** What one ServiceAccount gains or loses on one target. */
export interface PermissionChange {
  account: ServiceAccountRef;
  change: "gains" | "loses";
  /** Empty for a role whose rules are not known. */
  verbs: string[];
  target: string;
  scope: string;
  /** Completes "which …". */
  danger?: string;
}

export interface FieldDetail {
  /** Such as `spec.items[*].name`. Empty for the root. */
  path: string;
  changes: { description: string; tightens: boolean }[];
  affected: Pick<Finding, "object" | "severity" | "message">[];
}

export interface VersionDetail {
  name: string;
  /** What happens to the version as a whole, such as "is no longer served". */
  notes: string[];
  fields: FieldDetail[];
}

export interface SchemaDetail {
  crd: Ref;
  versions: VersionDetail[];
}

/** What findings only sum up, in full. */
export interface Details {
  permissions: PermissionChange[];
  schemas: SchemaDetail[];
}

export interface DetailOptions {
  /** Adds `details` to the result. */
  details?: boolean;
}
