import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { dump } from "js-yaml";
import type { KubeObject } from "../../../src/core/k8s/object.js";
import type { JsonObject } from "../../../src/core/primitives/json.js";

const RBAC = "rbac.authorization.k8s.io";
const WORDS = "the a of each limit volume replica port secret is set when and for zone cache retry window".split(" ");
const FIELD_TYPES = ["string", "integer", "boolean"];

/** One version of the release, in the form that each tool reads. */
export interface Version {
  objects: KubeObject[];
  /** All objects in one YAML file. */
  manifests: string;
  /** A chart whose only template is that file. */
  chart: string;
  /** The objects as a JSON array. */
  json: string;
}

function sentence(seed: number): string {
  const word = (_: unknown, place: number): string => WORDS[(seed * 7 + place * (seed + place)) % WORDS.length] ?? "";
  return Array.from({ length: 18 }, word).join(" ");
}

/** From 3 to 20 kB as YAML, of nested and described fields as real CRDs have them. */
function crdBody(index: number): JsonObject {
  const field = (seed: number): JsonObject => ({ type: FIELD_TYPES[seed % 3], description: sentence(seed) });
  const section = (_: unknown, number: number): [string, JsonObject] => {
    const fields = [0, 1, 2, 3].map((place) => [`option${place}`, field(index * 101 + number * 5 + place)]);
    return [
      `section${number}`,
      { type: "object", description: sentence(number), properties: Object.fromEntries(fields) },
    ];
  };
  const properties = Object.fromEntries(Array.from({ length: 2 + (index % 15) }, section));
  const status = { type: "object", properties: { phase: { type: "string" } } };
  const openAPIV3Schema = { type: "object", properties: { spec: { type: "object", properties }, status } };
  return {
    spec: {
      group: groupOfCrd(index),
      scope: "Namespaced",
      names: { kind: `Part${index}`, plural: `part${index}s` },
      versions: [
        { name: "v1", served: true, storage: true, subresources: { status: {} }, schema: { openAPIV3Schema } },
      ],
    },
  };
}

function groupOfCrd(index: number): string {
  return `team${Math.floor(index / 4)}.bench.pawl.dev`;
}

function deploymentBody(index: number): JsonObject {
  const labels = { app: `app-${index}` };
  const containers = [{ name: "app", image: "bench.invalid/app:1", ports: [{ containerPort: 8080 }] }];
  return {
    spec: { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
  };
}

/** 668 objects for each unit of `scale`. */
function releaseOf(scale: number): KubeObject[] {
  const namespaceOf = (index: number): string => `bench-${index % (8 * scale)}`;
  const many = (count: number, make: (index: number) => KubeObject): KubeObject[] =>
    Array.from({ length: count * scale }, (_, index) => make(index));
  const global = (apiVersion: string, kind: string, name: string, body: JsonObject = {}): KubeObject => ({
    apiVersion,
    kind,
    metadata: { name },
    ...body,
  });
  const local = (apiVersion: string, kind: string, index: number, body: JsonObject = {}): KubeObject => ({
    apiVersion,
    kind,
    metadata: { name: `app-${index}`, namespace: namespaceOf(index) },
    ...body,
  });
  const rules = [{ apiGroups: [""], resources: ["configmaps", "services"], verbs: ["get", "list", "watch"] }];
  const binding = (kind: string, index: number): JsonObject => ({
    roleRef: { apiGroup: RBAC, kind, name: `app-${index}` },
    subjects: [{ kind: "ServiceAccount", name: `app-${index}`, namespace: namespaceOf(index) }],
  });
  const service = (index: number): JsonObject => ({
    spec: { selector: { app: `app-${index}` }, ports: [{ port: 80, targetPort: 8080 }] },
  });
  return [
    ...many(8, (i) => global("v1", "Namespace", namespaceOf(i))),
    ...many(40, (i) =>
      global("apiextensions.k8s.io/v1", "CustomResourceDefinition", `part${i}s.${groupOfCrd(i)}`, crdBody(i)),
    ),
    ...many(80, (i) => local("v1", "ServiceAccount", i)),
    ...many(40, (i) => global(`${RBAC}/v1`, "ClusterRole", `app-${i}`, { rules })),
    ...many(40, (i) => global(`${RBAC}/v1`, "ClusterRoleBinding", `app-${i}`, binding("ClusterRole", i))),
    ...many(60, (i) => local(`${RBAC}/v1`, "Role", i, { rules })),
    ...many(60, (i) => local(`${RBAC}/v1`, "RoleBinding", i, binding("Role", i))),
    ...many(250, (i) => local("v1", "ConfigMap", i, { data: { motto: sentence(i), level: "info" } })),
    ...many(60, (i) => local("v1", "Service", i, service(i))),
    ...many(30, (i) => local("apps/v1", "Deployment", i, deploymentBody(i))),
  ];
}

/** Each version differs from every other in an annotation of every tenth object. */
export async function writeVersion(folder: string, scale: number, number: number): Promise<Version> {
  const objects = releaseOf(scale).map((object, index) =>
    index % 10 === 0 ? { ...object, metadata: { ...object.metadata, annotations: { edition: `${number}` } } } : object,
  );
  const chart = join(folder, `version-${number}`);
  const version = { objects, chart, manifests: join(chart, "templates/all.yaml"), json: `${chart}.json` };
  await mkdir(join(chart, "templates"), { recursive: true });
  await writeFile(join(chart, "Chart.yaml"), dump({ apiVersion: "v2", name: "bench", version: `${number}.0.0` }));
  await writeFile(version.manifests, objects.map((object) => dump(object, { noRefs: true })).join("---\n"));
  await writeFile(version.json, JSON.stringify(objects));
  return version;
}
