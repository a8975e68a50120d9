export * from "../catalog/index.js";
export type { Waiver } from "../checks/waivers.js";
export type { Cluster, ConnectOptions } from "../kube/cluster.js";
export { connect } from "../kube/connect.js";
export type { AuditReport, CheckedEdge, PathReport } from "../model/catalog-report.js";
export type { FieldChange, ObjectChange } from "../model/change.js";
export type { ValuesOrigin } from "../model/chart-values.js";
export { ClusterAccessError, InputError, type Origin, PawlError } from "../model/errors.js";
export type {
  Finished,
  Progress,
  ReleaseEvent,
  ReleaseStatus,
  RevisionState,
  RevisionSummary,
  Wait,
} from "../model/events.js";
export type { CheckResult, Finding, NotChecked, Severity, Verdict } from "../model/finding.js";
export type { Edit, Mapping } from "../model/mapping.js";
export type { KubeObject, Ref } from "../model/object.js";
export type { PlanReport, ReportedStep } from "../model/plan-report.js";
export type { ReleaseId } from "../model/release.js";
export { readMapping } from "../sources/mapping-file.js";
export { openSource } from "../sources/open.js";
export { readObjects } from "../sources/read-objects.js";
export type { Source, SourceOptions } from "../sources/source.js";
export { apply, type ApplyOptions } from "./apply.js";
export { applyPackage, type ApplyPackageOptions } from "./catalog/apply-package.js";
export { auditCatalog, type AuditOptions } from "./catalog/audit.js";
export { type PackageRequest, upgradePath } from "./catalog/upgrade-path.js";
export { checkCluster, checkOffline, type ClusterCheckOptions, type OfflineCheckOptions } from "./check.js";
export { type ClusterVersionWaitOptions, waitForClusterVersion } from "./cluster-version-wait.js";
export {
  doctor,
  type DoctorFinding,
  doctorOffline,
  type DoctorOptions,
  type DoctorResult,
  type OfflineDoctorOptions,
} from "./doctor.js";
export { history, status, statuses, waitFor, type WaitOptions } from "./look-on.js";
export { plan, planOffline, type PlanOptions } from "./plan.js";
export { rollback, type RollbackOptions } from "./rollback.js";
export { deleteSaved, listSaved, type RestoreOptions, restoreSaved, savedObjects, type SavedSummary } from "./saved.js";
export { previewUninstall, uninstall, type UninstallOptions } from "./uninstall.js";
export { releaseValues, type ValuesOptions } from "./values.js";
