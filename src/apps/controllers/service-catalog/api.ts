import type { KubeObject, TypeRef } from "../../../core/k8s/object.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import type { Selection } from "../../../io/runtime/informer.js";

export const GROUP = "servicecatalog.k8s.io";
const apiVersion = `${GROUP}/v1beta1`;

export const BROKER: TypeRef = { apiVersion, kind: "ClusterServiceBroker" };
export const CLASS: TypeRef = { apiVersion, kind: "ClusterServiceClass" };
export const PLAN: TypeRef = { apiVersion, kind: "ClusterServicePlan" };
export const INSTANCE: TypeRef = { apiVersion, kind: "ServiceInstance" };
export const BINDING: TypeRef = { apiVersion, kind: "ServiceBinding" };

export const [BROKERS, CLASSES, PLANS] = [BROKER, CLASS, PLAN].map((type) => ({ ...type, clusterWide: true })) as [
  Selection,
  Selection,
  Selection,
];

/** The Service Catalog's own, so that its objects can be taken over. */
export const FINALIZER = "kubernetes-incubator/service-catalog";

/** Where an instance or a binding is at its broker. It is recorded before the first call, so a deletion needs no more. */
export interface Whereabouts {
  broker: string;
  serviceID: string;
  planID: string;
  instanceID: string;
  bindingID?: string;
}

/** The status that instances and bindings share. */
export interface Status extends JsonObject {
  atBroker?: Whereabouts;
  currentOperation?: "Provision" | "Update" | "Deprovision" | "Bind" | "Unbind";
  asyncOpInProgress?: boolean;
  orphanMitigationInProgress?: boolean;
  /** The broker's name for the operation that is polled. */
  lastOperation?: string;
  /** Of the first attempt. */
  operationStartTime?: string;
  /** The generation that the operation carries out, and the last one that is done with, well or badly. */
  observedGeneration?: number;
  reconciledGeneration?: number;
}

export interface Resource extends KubeObject {
  status?: Status;
}
