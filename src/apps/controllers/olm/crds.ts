import * as olm from "../../../core/k8s/kinds.js";
import { CRD } from "../../../core/k8s/kinds.js";
import { type KubeObject, type TypeRef, versionOf } from "../../../core/k8s/object.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { fields, installCrds, OPEN, TEXT, TEXTS } from "../crds.js";

const OPEN_LIST = { type: "array", items: OPEN };
const APPROVAL = { type: "string", enum: ["Automatic", "Manual"] };

function columns(paths: Record<string, string>): JsonObject[] {
  const typeOf = (name: string): string => ({ Age: "date", Approved: "boolean" })[name] ?? "string";
  return Object.entries(paths).map(([name, jsonPath]) => ({ name, jsonPath, type: typeOf(name) }));
}

interface Definition {
  type: TypeRef;
  shortNames: string[];
  spec: JsonObject;
  columns?: JsonObject[];
  olderVersion?: string;
}

const DEFINITIONS: Definition[] = [
  {
    type: olm.CATALOG_SOURCE,
    shortNames: ["catsrc"],
    spec: fields({
      sourceType: TEXT,
      image: TEXT,
      address: TEXT,
      configMap: TEXT,
      priority: { type: "integer" },
      secrets: TEXTS,
      updateStrategy: fields({ registryPoll: fields({ interval: TEXT }) }),
    }),
    columns: columns({
      Display: ".spec.displayName",
      Type: ".spec.sourceType",
      Publisher: ".spec.publisher",
      Age: ".metadata.creationTimestamp",
    }),
  },
  {
    type: olm.SUBSCRIPTION,
    shortNames: ["sub", "subs"],
    spec: fields(
      {
        name: TEXT,
        channel: TEXT,
        source: TEXT,
        sourceNamespace: TEXT,
        startingCSV: TEXT,
        installPlanApproval: TEXT,
        config: fields({
          env: OPEN_LIST,
          envFrom: OPEN_LIST,
          volumes: OPEN_LIST,
          volumeMounts: OPEN_LIST,
          tolerations: OPEN_LIST,
        }),
      },
      ["name", "source", "sourceNamespace"],
    ),
    columns: columns({ Package: ".spec.name", Source: ".spec.source", Channel: ".spec.channel" }),
  },
  {
    type: olm.INSTALL_PLAN,
    shortNames: ["ip"],
    spec: fields({ clusterServiceVersionNames: TEXTS, approval: APPROVAL, approved: { type: "boolean" } }),
    columns: columns({
      CSV: ".spec.clusterServiceVersionNames[0]",
      Approval: ".spec.approval",
      Approved: ".spec.approved",
    }),
  },
  {
    type: olm.CSV,
    shortNames: ["csv", "csvs"],
    spec: fields({ install: fields({ strategy: TEXT }, ["strategy"]) }, ["install"]),
    columns: columns({
      Display: ".spec.displayName",
      Version: ".spec.version",
      Replaces: ".spec.replaces",
      Phase: ".status.phase",
    }),
  },
  {
    type: olm.OPERATOR_GROUP,
    olderVersion: "v1alpha2",
    shortNames: ["og"],
    spec: fields({ targetNamespaces: TEXTS, selector: OPEN, serviceAccountName: TEXT }),
  },
  {
    type: olm.OPERATOR_CONDITION,
    olderVersion: "v1",
    shortNames: ["condition"],
    spec: fields({ conditions: OPEN_LIST, overrides: OPEN_LIST, serviceAccounts: TEXTS, deployments: TEXTS }),
  },
];

function crdOf({ type: { apiVersion, kind }, shortNames, spec, columns, olderVersion }: Definition): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const version = (name: string): JsonObject => ({
    name,
    served: true,
    storage: name !== olderVersion,
    schema: { openAPIV3Schema: { type: "object", properties: { spec, status: OPEN } } },
    subresources: { status: {} },
    additionalPrinterColumns: columns,
  });
  return {
    ...CRD,
    metadata: { name: `${plural}.${olm.OLM_GROUP}` },
    spec: {
      group: olm.OLM_GROUP,
      scope: "Namespaced",
      names: { kind, plural, shortNames, categories: ["olm"] },
      versions: [versionOf(apiVersion), ...(olderVersion ? [olderVersion] : [])].map(version),
    },
  };
}

/** Makes the CRDs that are absent. Those that OLM left stay as they are. */
export function ensureCrds(cluster: Cluster): Promise<void> {
  const types = DEFINITIONS.map(({ type }) => type);
  return installCrds(cluster, DEFINITIONS.map(crdOf), types, "it may be from an OLM before 0.19");
}
