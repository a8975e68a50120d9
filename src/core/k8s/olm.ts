import type { TypeRef } from "./object.js";

export const OLM_GROUP = "operators.coreos.com";

export const CATALOG_SOURCE: TypeRef = { apiVersion: `${OLM_GROUP}/v1alpha1`, kind: "CatalogSource" };
export const SUBSCRIPTION: TypeRef = { apiVersion: `${OLM_GROUP}/v1alpha1`, kind: "Subscription" };
export const INSTALL_PLAN: TypeRef = { apiVersion: `${OLM_GROUP}/v1alpha1`, kind: "InstallPlan" };
export const CSV: TypeRef = { apiVersion: `${OLM_GROUP}/v1alpha1`, kind: "ClusterServiceVersion" };
export const OPERATOR_GROUP: TypeRef = { apiVersion: `${OLM_GROUP}/v1`, kind: "OperatorGroup" };
export const OPERATOR_CONDITION: TypeRef = { apiVersion: `${OLM_GROUP}/v2`, kind: "OperatorCondition" };
