// A small operator, in parts that a test varies.

import type { JsonObject } from "../../../src/core/primitives/json.js";
import type { CheckResult } from "../../../src/core/release/finding.js";
import { INTEGER, object, STRING } from "../schema/schemas.js";
import { findingsOf } from "./support.js";

export const GROUP = "kilns.test";
export const SPEC = object({ heat: INTEGER, glaze: STRING });

export function version(name: string, spec: object = SPEC, more: JsonObject = {}): JsonObject {
  return { name, served: true, storage: true, schema: { openAPIV3Schema: object({ spec }) }, ...more };
}

export function kilnCrd(versions: JsonObject[] = [version("v1")], spec: JsonObject = {}, group = GROUP): any {
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `kilns.${group}` },
    spec: { group, scope: "Namespaced", names: { kind: "Kiln", plural: "kilns" }, versions, ...spec },
  };
}

export const crdWith = (spec: object, group = GROUP): any => kilnCrd([version("v1", spec)], {}, group);

export function kiln(spec: JsonObject, name = "big", apiVersion = `${GROUP}/v1`): any {
  return { apiVersion, kind: "Kiln", metadata: { name }, spec };
}

export function deployment(labels: Record<string, string> = { app: "kiln" }, container: JsonObject = {}): any {
  const containers = [{ name: "manager", image: "registry.test/kiln:1.0.0", ...container }];
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "kiln" },
    spec: { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
  };
}

export function plain(apiVersion: string, kind: string, fields: JsonObject = {}, name = "kiln"): any {
  return { apiVersion, kind, metadata: { name }, ...fields };
}

export const SETTINGS = plain("v1", "ConfigMap", { data: { mode: "slow" } });

export function csv(examples: JsonObject[] = [], spec: JsonObject = {}, workload = deployment()): JsonObject {
  return {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "ClusterServiceVersion",
    metadata: { name: "kiln.v1.0.0", annotations: { "alm-examples": JSON.stringify(examples) } },
    spec: {
      version: "1.0.0",
      installModes: [{ type: "AllNamespaces", supported: true }],
      install: { strategy: "deployment", spec: { deployments: [{ name: "kiln", spec: workload.spec }] } },
      ...spec,
    },
  };
}

/** `error big spec.heat`, for each finding of a rule. */
export function briefs(rule: string, result: CheckResult): string[] {
  return findingsOf(rule, result).map(({ severity, object: ref, path = "" }) =>
    `${severity} ${ref.name} ${path}`.trim(),
  );
}

export function messagesOf(rule: string, result: CheckResult): string {
  return findingsOf(rule, result)
    .map(({ message }) => message)
    .join("\n");
}

export function gapsOf({ notChecked }: CheckResult): string {
  return notChecked.map(({ what, why }) => `${what}: ${why}`).join("\n");
}
