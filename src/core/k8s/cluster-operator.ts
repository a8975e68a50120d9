import { objectsAt, stringAt } from "../primitives/json.js";
import { CLUSTER_OPERATOR, CRD, isKind } from "./kinds.js";
import { groupOf, type KubeObject, versionOf } from "./object.js";

export interface OperandVersion {
  /** `operator` is the main one. */
  name: string;
  version: string;
}

/** It stands on the object, so that whoever reads that can tell whether the operator has arrived. */
export const EXPECTED_VERSIONS = "pawl.dev/expected-versions";

export function reportedVersions(operator: KubeObject): OperandVersion[] {
  return objectsAt(operator, "status", "versions").map((entry) => ({
    name: stringAt(entry, "name") ?? "",
    version: stringAt(entry, "version") ?? "",
  }));
}

export function formatVersions(versions: readonly OperandVersion[]): string {
  return versions.map(({ name, version }) => `${name}=${version}`).join(",");
}

/** Undefined for an object that no payload expects anything of. */
export function expectedVersions({ metadata }: KubeObject): OperandVersion[] | undefined {
  return metadata.annotations?.[EXPECTED_VERSIONS]?.split(",").map((pair) => {
    const [name = "", version = ""] = pair.split(/=(.*)/s);
    return { name, version };
  });
}

/** A payload's ClusterOperator. The operator that reports it may well make it first. */
export function isExpectation(object: KubeObject): boolean {
  return isKind(object, CLUSTER_OPERATOR) && expectedVersions(object) !== undefined;
}

export function conditionColumn(name: string, type: string, field = "status"): Record<string, string> {
  const jsonPath = `.status.conditions[?(@.type=="${type}")].${field}`;
  return { name, jsonPath, type: field === "lastTransitionTime" ? "date" : "string" };
}

const OPEN = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const group = groupOf(CLUSTER_OPERATOR.apiVersion);

export const CLUSTER_OPERATOR_CRD: KubeObject = {
  ...CRD,
  metadata: { name: `clusteroperators.${group}` },
  spec: {
    group,
    scope: "Cluster",
    names: { kind: CLUSTER_OPERATOR.kind, plural: "clusteroperators", shortNames: ["co"] },
    versions: [
      {
        name: versionOf(CLUSTER_OPERATOR.apiVersion),
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", properties: { spec: OPEN, status: OPEN } } },
        subresources: { status: {} },
        additionalPrinterColumns: [
          { name: "Version", type: "string", jsonPath: '.status.versions[?(@.name=="operator")].version' },
          conditionColumn("Available", "Available"),
          conditionColumn("Progressing", "Progressing"),
          conditionColumn("Degraded", "Degraded"),
          conditionColumn("Since", "Available", "lastTransitionTime"),
        ],
      },
    ],
  },
};
