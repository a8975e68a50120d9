import type { Rule } from "./rule.js";
import { apiGroupAbandoned } from "./rules/api-group-abandoned.js";
import { apiMissing } from "./rules/api-missing.js";
import { apiRemoved } from "./rules/api-removed.js";
import { chartNotRead } from "./rules/chart-not-read.js";
import { conversionMissing } from "./rules/conversion-missing.js";
import { crdInvalid } from "./rules/crd-invalid.js";
import { crdNotUpgraded } from "./rules/crd-not-upgraded.js";
import { crdRemoved } from "./rules/crd-removed.js";
import { dataAtStake } from "./rules/data-at-stake.js";
import { existingObjectFieldPruned } from "./rules/existing-object-field-pruned.js";
import { existingObjectInvalid } from "./rules/existing-object-invalid.js";
import { existingObjectUnserved } from "./rules/existing-object-unserved.js";
import { fieldDropped } from "./rules/field-dropped.js";
import { handoverDeadlock } from "./rules/handover-deadlock.js";
import { imageUnavailable } from "./rules/image-unavailable.js";
import { imageVersionSkew } from "./rules/image-version-skew.js";
import { immutableField } from "./rules/immutable-field.js";
import { installerForbidden } from "./rules/installer-forbidden.js";
import { installerRefuses } from "./rules/installer-refuses.js";
import { invalidField } from "./rules/invalid-field.js";
import { kubeVersionUnknown } from "./rules/kube-version-unknown.js";
import { objectKept } from "./rules/object-kept.js";
import { operatorDuplicated } from "./rules/operator-duplicated.js";
import { ownedElsewhere } from "./rules/owned-elsewhere.js";
import { permissionChanged } from "./rules/permission-changed.js";
import { permissionMissing } from "./rules/permission-missing.js";
import { podRefused } from "./rules/pod-refused.js";
import { referenceBroken } from "./rules/reference-broken.js";
import { releaseUnknown } from "./rules/release-unknown.js";
import { resourceInvalid } from "./rules/resource-invalid.js";
import { rollbackImpossible } from "./rules/rollback-impossible.js";
import { schemaTightened } from "./rules/schema-tightened.js";
import { serverRefused } from "./rules/server-refused.js";
import { storedVersionDropped } from "./rules/stored-version-dropped.js";
import { unexpectedPrune } from "./rules/unexpected-prune.js";
import { webhookUnsafe } from "./rules/webhook-unsafe.js";

/** The findings that reading a source gives. They can be waived like a rule's. */
const SOURCE_NOTES: readonly Pick<Rule, "name" | "summary">[] = [
  { name: "api-version-assumed", summary: "A bundle's object that has no apiVersion, and gets the usual one" },
  { name: "bundle-dependency", summary: "Another operator that a bundle depends on" },
  { name: "bundle-metadata-unreadable", summary: "A bundle's examples or dependencies cannot be read" },
  { name: "chart-deprecated", summary: "A chart that its authors have marked as deprecated" },
  { name: "credential-kept", summary: "A generated or rotated value that stays as the cluster has it" },
  { name: "hook-skipped", summary: "A hook that is never run" },
  { name: "image-pinned", summary: "Values that keep the old chart's image under the new chart" },
  { name: "install-mode-assumed", summary: "The install mode in which an offline check compares two bundles" },
  { name: "lookup-forbidden", summary: "An upgrade whose chart may not read what it looks up" },
  { name: "object-skipped", summary: "An object of the source that is not installed" },
  { name: "release-image-unknown", summary: "A payload in a folder uses the name of its own image" },
  { name: "render-failed", summary: "A chart that does not render with these values, or whose schema refuses them" },
  { name: "value-ignored", summary: "A value that is set, and that the new chart no longer reads" },
  { name: "values-dropped", summary: "The values that were given leave out some that the release has" },
  { name: "values-unknown", summary: "The values of the release that runs cannot be read" },
  { name: "watch-scope-changed", summary: "A bundle's operator would watch other namespaces than it does now" },
];

/** The findings that only a rehearsal gives. */
const REHEARSAL_RULES: readonly Pick<Rule, "name" | "summary">[] = [
  {
    name: "operand-refused",
    summary: "A write of the new operator that the server refuses, or a resource whose condition turns bad",
  },
  { name: "operand-restarted", summary: "A workload that the new operator restarts, recreates or scales" },
  { name: "operator-busy", summary: "Writes of the new operator that never stop" },
  { name: "operator-crashed", summary: "A new operator that exits, or never becomes ready" },
  { name: "rehearsal-inconclusive", summary: "A rehearsal that could not show what the new operator does" },
];

/** The findings that only `check --base` and `scan` give. */
const DISCOVERY_RULES: readonly Pick<Rule, "name" | "summary">[] = [
  {
    name: "declaration-invalid",
    summary: "A declaration that no longer builds, or names a version that does not exist",
  },
  { name: "declaration-removed", summary: "What becomes of an installation whose declaration is removed" },
  { name: "declaration-unresolved", summary: "A declaration that could not be checked, or only in part" },
  { name: "versions-unknown", summary: "An installation whose newer versions could not be found or fetched" },
];

/** In the order in which they run. `server-refused` is last, since it reports only what no other rule explained. */
export const RULES: readonly Rule[] = [
  releaseUnknown,
  kubeVersionUnknown,
  chartNotRead,
  installerRefuses,
  crdNotUpgraded,
  invalidField,
  fieldDropped,
  apiRemoved,
  apiMissing,
  crdInvalid,
  resourceInvalid,
  immutableField,
  storedVersionDropped,
  existingObjectInvalid,
  existingObjectFieldPruned,
  existingObjectUnserved,
  conversionMissing,
  schemaTightened,
  crdRemoved,
  apiGroupAbandoned,
  dataAtStake,
  unexpectedPrune,
  permissionMissing,
  permissionChanged,
  installerForbidden,
  imageVersionSkew,
  imageUnavailable,
  handoverDeadlock,
  podRefused,
  webhookUnsafe,
  referenceBroken,
  rollbackImpossible,
  ownedElsewhere,
  operatorDuplicated,
  objectKept,
  serverRefused,
];

export const ALL_RULES: readonly Pick<Rule, "name" | "summary">[] = [
  ...RULES,
  ...SOURCE_NOTES,
  ...REHEARSAL_RULES,
  ...DISCOVERY_RULES,
];

export const WAIVABLE_NAMES: readonly string[] = ALL_RULES.map(({ name }) => name);
