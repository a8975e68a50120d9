export { type Condition, type NewCondition, storedCondition as conditionOf } from "../../core/k8s/conditions.js";
export * as kinds from "../../core/k8s/kinds.js";
export { type KubeObject, type ObjectMeta, type Ref, refOf, type TypeRef } from "../../core/k8s/object.js";
export { ClusterAccessError, messageOf, PawlError } from "../../core/primitives/errors.js";
export { type JsonObject, numberAt, objectAt, objectsAt, stringAt, stringMapAt } from "../../core/primitives/json.js";
export { pause } from "../http/abort.js";
export { ApiError, hasStatus, UnknownKindError } from "../kube/api-error.js";
export type { Cluster, ConnectOptions } from "../kube/cluster.js";
export { connect } from "../kube/connect.js";
export { clusterOperatorRules, type OperatorReport, reportClusterOperator } from "./cluster-operator.js";
export { CONDITIONS_SCHEMA, setConditions, withCondition } from "./conditions.js";
export type { Context, Task } from "./context.js";
export { type Again, type ControllerSpec, markNotReady, TerminalError, type Watch } from "./controller.js";
export { addFinalizer, hasFinalizer, removeFinalizer } from "./finalizers.js";
export { type Change, Informer, type InformerOptions, type Selection } from "./informer.js";
export { acquireLease, type HeldLease, LeaseLostError, type LeaseOptions } from "./lease-lock.js";
export { jsonLog, type Log } from "./log.js";
export { type Counter, type Gauge, type Histogram, type Labels, Metrics } from "./metrics.js";
export { type OperateOptions, type Operator, operate, permissionsOf } from "./operator.js";
export { controllerOf, ownedBy } from "./owners.js";
export { type Access, MissingPermissionsError } from "./permission-check.js";
export {
  APPLY,
  allow,
  type Permissions,
  type Placement,
  READ,
  type Rule,
  rbacObjects,
  type Verb,
} from "./permissions.js";
export { controller } from "./reconcile-loop.js";
export { HEALTH_PORT, runOperator } from "./run.js";
export { type UpdateOptions, update, updateStatus } from "./update.js";
export { type RateLimit, WorkQueue } from "./work-queue.js";
