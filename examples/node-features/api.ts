import { CONDITIONS_SCHEMA, type KubeObject, type TypeRef } from "pawl/operator";
import { crdOf, GROUP } from "../packaging/crd.js";

export type Version = "1.0.0" | "2.0.0";

/** One image holds a version's operator and its worker. */
export const imageOf = (version: Version): string => `localhost/node-features:${version}`;

export const DISCOVERY: TypeRef = { apiVersion: `${GROUP}/v1`, kind: "FeatureDiscovery" };
export const REPORT: TypeRef = { apiVersion: `${GROUP}/v1`, kind: "FeatureReport" };

const SOURCES = ["cpu", "kernel", "pci"] as const;
export type Source = (typeof SOURCES)[number];

/** By name, such as `cpu-avx2`. Names and values are fit for labels. */
export type Features = Record<string, string>;

/** What a user asks for. */
export interface Discovery extends KubeObject {
  spec: { sources: Source[]; localDirectory?: string };
}

/** What a worker found on its node. Workers write these, so only the operator needs the right to change nodes. */
export interface Report extends KubeObject {
  spec: { node?: string; features?: Features };
}

export const LABEL_PREFIX = `feature.${GROUP}/`;

export function crdsOf(version: Version): KubeObject[] {
  const sources = { type: "array", items: { type: "string", enum: SOURCES }, default: SOURCES };
  const localDirectory = {
    type: "string",
    pattern: "^/",
    description: "A folder on each node, whose files list further features as NAME or NAME=VALUE, one a line.",
  };
  return [
    crdOf(DISCOVERY, "featurediscoveries", {
      spec: version === "1.0.0" ? { sources } : { sources, localDirectory },
      status: { labelledNodes: { type: "integer" }, conditions: CONDITIONS_SCHEMA },
    }),
    crdOf(REPORT, "featurereports", {
      spec: { node: { type: "string" }, features: { type: "object", additionalProperties: { type: "string" } } },
    }),
  ];
}
