export type { Waiver } from "../core/checks/waivers.js";
export type { KubeObject, Ref } from "../core/k8s/object.js";
export { ClusterAccessError, InputError, type Origin, PawlError } from "../core/primitives/errors.js";
export type {
  Finished,
  Progress,
  ReleaseEvent,
  ReleaseStatus,
  RevisionState,
  RevisionSummary,
  Wait,
} from "../core/release/events.js";
export type { CheckResult, Finding, NotChecked, Severity, Verdict } from "../core/release/finding.js";
export type { Edit, Mapping } from "../core/release/mapping.js";
export type { ReleaseId } from "../core/release/release.js";
export type { AuditReport, CheckedEdge, PathReport } from "../core/release/reports/catalog-report.js";
export type { CheckedDeclaration, DeclarationsReport } from "../core/release/reports/declarations-report.js";
export type { FieldChange, ObjectChange, PlanReport, ReportedStep } from "../core/release/reports/plan-report.js";
export type { Candidate, ScannedInstallation, ScanReport } from "../core/release/reports/scan-report.js";
export type { ValuesOrigin } from "../core/release/values/chart-values.js";
export { listVersions } from "../inputs/repositories/index.js";
export * from "../inputs/repositories/olm/index.js";
export type { PackageRef, PackageVersion } from "../inputs/repositories/repository.js";
export { readMapping } from "../inputs/sources/mapping-file.js";
export { openSource } from "../inputs/sources/open.js";
export { readObjects } from "../inputs/sources/read-objects.js";
export type { Source, SourceOptions } from "../inputs/sources/source.js";
export type { Cluster, ConnectOptions } from "../io/kube/cluster.js";
export { connect } from "../io/kube/connect.js";
export { type ApplyOptions, type ApplyResult, apply } from "./operations/apply.js";
export { type ApplyPackageOptions, applyPackage } from "./operations/catalog/apply-package.js";
export { type AuditOptions, auditCatalog } from "./operations/catalog/audit.js";
export { type PackageRequest, upgradePath } from "./operations/catalog/upgrade-path.js";
export { checkOffline, type OfflineCheckOptions } from "./operations/check.js";
export { type ClusterCheckOptions, checkCluster } from "./operations/check-cluster.js";
export { type ClusterVersionWaitOptions, waitForClusterVersion } from "./operations/cluster-version-wait.js";
export { checkDeclarations, type DeclarationsOptions } from "./operations/declarations/check-declarations.js";
export {
  type DoctorFinding,
  type DoctorOptions,
  type DoctorResult,
  doctor,
  doctorOffline,
  type OfflineDoctorOptions,
} from "./operations/doctor.js";
export { type ForgetOptions, forget } from "./operations/forget.js";
export { type PlanOptions, plan, planOffline } from "./operations/plan.js";
export {
  type RehearsalReport,
  type RehearseAndApplyOptions,
  type RehearseOptions,
  rehearse,
  rehearseAndApply,
  rehearseOffline,
} from "./operations/rehearse/rehearse.js";
export { type RollbackOptions, rollback } from "./operations/rollback.js";
export {
  deleteSaved,
  listSaved,
  type RestoreOptions,
  restoreSaved,
  type SavedSummary,
  savedObjects,
} from "./operations/saved.js";
export { type ScanOptions, scan } from "./operations/scan/scan.js";
export { history, status, statuses, type WaitOptions, waitFor } from "./operations/status.js";
export { previewUninstall, type UninstallOptions, uninstall } from "./operations/uninstall/uninstall.js";
export { releaseValues, type ValuesOptions } from "./operations/values/values.js";
