import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface BundleShape {
  selector?: string;
  crdVersion?: string;
  /** The one field of the CRD's spec. The example sets `size`. */
  field?: string;
  /** The operator needs another's API and a Secret. */
  hasPrerequisites?: boolean;
  extra?: object;
}

export interface SmallEdge {
  name: string;
  label: string;
  from?: BundleShape;
  to?: BundleShape;
}

function documentsOf(name: string, version: string, shape: BundleShape = {}): object[] {
  const { selector = name, crdVersion = "v1", field = "size", hasPrerequisites, extra } = shape;
  const group = `${name}.corpus.example.com`;
  const spec = { type: "object", properties: { [field]: { type: "integer" } } };
  const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `looms.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Loom", plural: "looms" },
      versions: [{ name: crdVersion, served: true, storage: true, schema }],
    },
  };
  const example = { apiVersion: `${group}/${crdVersion}`, kind: "Loom", metadata: { name: "one" }, spec: { size: 3 } };
  const env = hasPrerequisites ? [{ name: "KEY", valueFrom: { secretKeyRef: { name: "licence", key: "key" } } }] : [];
  const labels = { app: selector };
  const template = {
    metadata: { labels },
    spec: { serviceAccountName: name, containers: [{ name, image: `registry.example/a:${version}`, env }] },
  };
  const csv = {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "ClusterServiceVersion",
    metadata: { name: `${name}.v${version}`, annotations: { "alm-examples": JSON.stringify([example]) } },
    spec: {
      version,
      installModes: [{ type: "AllNamespaces", supported: true }],
      customresourcedefinitions: {
        owned: [{ name: crd.metadata.name, kind: "Loom", version: crdVersion }],
        required: hasPrerequisites ? [{ name: "supplies.corpus.example.com", kind: "Supply", version: "v1" }] : [],
      },
      install: {
        strategy: "deployment",
        spec: {
          clusterPermissions: [
            {
              serviceAccountName: name,
              rules: [{ apiGroups: [group], resources: ["looms"], verbs: ["get", "list", "watch"] }],
            },
          ],
          deployments: [{ name, spec: { selector: { matchLabels: labels }, template } }],
        },
      },
    },
  };
  return [crd, csv, ...(extra ? [extra] : [])];
}

/** Writes made-up bundles and their `edges.json`, in the layout of the real corpus. */
export function writeCorpus(folder: string, edges: readonly SmallEdge[]): void {
  for (const { name, from, to } of edges) {
    for (const [version, shape] of Object.entries({ "1.0.0": from, "1.1.0": to })) {
      const manifests = join(folder, "bundles", name, version, "manifests");
      mkdirSync(manifests, { recursive: true });
      for (const [index, document] of documentsOf(name, version, shape).entries()) {
        writeFileSync(join(manifests, `${index}.json`), JSON.stringify(document));
      }
    }
  }
  const entries = edges.map(({ name, label }) => ({
    package: name,
    to: "1.1.0",
    fromDir: `${name}/1.0.0`,
    toDir: `${name}/1.1.0`,
    labels: [label],
  }));
  writeFileSync(join(folder, "edges.json"), JSON.stringify(entries));
}
