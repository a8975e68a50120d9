import type { Release } from "../packaging/release.js";
import { imageOf, type Version, WEB_APP, WEB_APP_CRD } from "./api.js";
import { operator as first } from "./operator/v1.js";
import { operator as second } from "./operator/v2.js";

const COMMON = {
  package: "webapp",
  description: "Runs a web service and its PostgreSQL database.",
  crds: [WEB_APP_CRD],
  samples: [{ ...WEB_APP, metadata: { name: "notes" }, spec: { replicas: 1 } }],
};

export const RELEASES: Record<Version, Release> = {
  "1.0.0": { ...COMMON, version: "1.0.0", operator: first, image: imageOf("1.0.0") },
  "2.0.0": { ...COMMON, version: "2.0.0", operator: second, image: imageOf("2.0.0"), replaces: "1.0.0" },
};
