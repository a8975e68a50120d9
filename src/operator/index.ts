export { pause } from "../kube/abort.js";
export { ApiError, hasStatus, UnknownKindError } from "../kube/api-error.js";
export type { Cluster, ConnectOptions } from "../kube/cluster.js";
export { connect } from "../kube/connect.js";
export { ClusterAccessError, messageOf, PawlError } from "../model/errors.js";
export { type JsonObject, numberAt, objectAt, objectsAt, stringAt, stringMapAt } from "../model/json.js";
export * as kinds from "../model/kinds.js";
export { type KubeObject, type ObjectMeta, type Ref, refOf, type TypeRef } from "../model/object.js";
export { clusterOperatorRules, type OperatorReport, reportClusterOperator } from "./cluster-operator.js";
export {
  type Condition,
  conditionOf,
  CONDITIONS_SCHEMA,
  type NewCondition,
  setConditions,
  withCondition,
} from "./conditions.js";
export type { Context, Task } from "./context.js";
export { type Again, type ControllerSpec, markNotReady, TerminalError, type Watch } from "./controller.js";
export { addFinalizer, hasFinalizer, removeFinalizer } from "./finalizers.js";
export { type Change, Informer, type InformerOptions, type Selection } from "./informer.js";
export { acquireLease, type HeldLease, LeaseLostError, type LeaseOptions } from "./lease-lock.js";
export { jsonLog, type Log } from "./log.js";
export { type Counter, type Gauge, type Histogram, type Labels, Metrics } from "./metrics.js";
export { operate, type OperateOptions, type Operator, permissionsOf } from "./operator.js";
export { controllerOf, ownedBy } from "./owners.js";
export { type Access, MissingPermissionsError } from "./permission-check.js";
export {
  allow,
  APPLY,
  type Permissions,
  type Placement,
  rbacObjects,
  READ,
  type Rule,
  type Verb,
} from "./permissions.js";
export { controller } from "./reconcile-loop.js";
export { HEALTH_PORT, runOperator } from "./run.js";
export { update, type UpdateOptions, updateStatus } from "./update.js";
export { type RateLimit, WorkQueue } from "./work-queue.js";
