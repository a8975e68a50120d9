import {
  CONFIG_MAP,
  INGRESS_CLASS,
  JOB,
  MUTATING_WEBHOOK,
  POD,
  PRIORITY_CLASS,
  PVC,
  REPLICA_SET,
  RUNTIME_CLASS,
  SECRET,
  SERVICE,
  SERVICE_ACCOUNT,
  STORAGE_CLASS,
  VALIDATING_WEBHOOK,
  VOLUME,
} from "../k8s/kinds.js";

/** Objects that other controllers make of an operator's, or that pods name. */
export const ALWAYS_SEARCHED = [
  REPLICA_SET,
  POD,
  JOB,
  PVC,
  VOLUME,
  SECRET,
  CONFIG_MAP,
  SERVICE,
  SERVICE_ACCOUNT,
  { apiVersion: "apps/v1", kind: "ControllerRevision" },
];
/** Few, and named by pods and PVCs. */
export const TAKEN_WHOLE = [
  STORAGE_CLASS,
  INGRESS_CLASS,
  PRIORITY_CLASS,
  RUNTIME_CLASS,
  VALIDATING_WEBHOOK,
  MUTATING_WEBHOOK,
];
/** They decide whether an operator's write is admitted. */
export const POLICIES = ["LimitRange", "ResourceQuota"].map((kind) => ({ apiVersion: "v1", kind }));
export const NEVER_SEARCHED = /^(Event|EndpointSlice|Namespace|Node|CustomResourceDefinition|APIService|Lease)$/;
