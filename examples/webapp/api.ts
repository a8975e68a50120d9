import { CONDITIONS_SCHEMA, type KubeObject, type TypeRef } from "pawl/operator";
import { crdOf, GROUP } from "../packaging/crd.js";

export type Version = "1.0.0" | "2.0.0";

/** One image holds a version's operator and its application. */
export const imageOf = (version: Version): string => `localhost/webapp:${version}`;

export const WEB_APP: TypeRef = { apiVersion: `${GROUP}/v1`, kind: "WebApp" };

/** The schema's defaults fill the spec, so the operator always finds these. */
export interface WebApp extends KubeObject {
  spec: {
    replicas: number;
    database: { image: string; size: string; storageClassName?: string };
  };
}

export const WEB_APP_CRD = crdOf(WEB_APP, "webapps", {
  spec: {
    replicas: { type: "integer", minimum: 0, default: 1 },
    database: {
      type: "object",
      default: {},
      properties: {
        image: { type: "string", default: "localhost/postgres:15" },
        size: { type: "string", default: "1Gi" },
        storageClassName: { type: "string" },
      },
    },
  },
  status: { version: { type: "string", description: "The version that serves." }, conditions: CONDITIONS_SCHEMA },
});
