import { openCatalog } from "../../../../src/inputs/repositories/olm/index.js";
import { folderOf } from "../../sources/fixtures.js";

export interface Spec {
  package?: string;
  version: string;
  replaces?: string;
  skips?: string[];
  skipRange?: string;
  channels?: string;
  /** Changing it between versions blocks the upgrade. */
  selector?: string;
  deployment?: string;
  /** The kind of a CRD that it owns. */
  owns?: string;
  group?: string;
  properties?: object[];
}

export const packageOf = (spec: Spec) => spec.package ?? "kiln";
export const nameOf = (spec: Spec, version = spec.version) => `${packageOf(spec)}.v${version}`;
export const gvk = (kind: string, group = "studio.test") => ({ group, version: "v1", kind });
export const needsApi = (kind: string) => ({ type: "olm.gvk.required", value: gvk(kind) });
export const constraint = (value: object) => ({ type: "olm.constraint", value });
export const needsPackage = (packageName: string, versionRange: string) => ({
  type: "olm.package.required",
  value: { packageName, versionRange },
});

export function entryOf(spec: Spec) {
  const { replaces, skips, skipRange } = spec;
  const named = (version: string) => nameOf(spec, version);
  return { name: nameOf(spec), replaces: replaces && named(replaces), skips: skips?.map(named), skipRange };
}

/** The CSV, and then the CRD if it has one. */
export function objectsOf(spec: Spec): any[] {
  const { version, selector = "one", owns, group = "studio.test" } = spec;
  const { name, replaces, skips, skipRange } = entryOf(spec);
  const labels = { app: packageOf(spec), selector };
  const containers = [{ name: "main", image: `registry.test/${packageOf(spec)}:${version}` }];
  const deployment = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } };
  const plural = `${owns?.toLowerCase()}s`;
  const csv = {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "ClusterServiceVersion",
    metadata: { name, annotations: { "olm.skipRange": skipRange } },
    spec: {
      version,
      replaces,
      skips,
      installModes: [{ type: "OwnNamespace", supported: true }],
      customresourcedefinitions: { owned: owns ? [{ name: `${plural}.${group}`, version: "v1", kind: owns }] : [] },
      install: {
        strategy: "deployment",
        spec: { deployments: [{ name: spec.deployment ?? packageOf(spec), spec: deployment }] },
      },
    },
  };
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind: owns, plural }, versions },
  };
  return owns ? [csv, crd] : [csv];
}

/** In the registry+v1 layout, under `prefix`. */
export function bundleFiles(spec: Spec, prefix = `${packageOf(spec)}/${spec.version}/`): Record<string, string> {
  const key = "operators.operatorframework.io.bundle.";
  const annotations = { [`${key}package.v1`]: packageOf(spec), [`${key}channels.v1`]: spec.channels ?? "stable" };
  return Object.fromEntries([
    ...objectsOf(spec).map((object) => [`${prefix}manifests/${object.kind}.json`, JSON.stringify(object)]),
    [`${prefix}metadata/annotations.yaml`, JSON.stringify({ annotations })],
  ]);
}

export const bundleFolder = (specs: Spec[], more = {}) =>
  folderOf(Object.assign({}, ...specs.map((spec) => bundleFiles(spec)), more));

/** A file-based catalog. The manifests are inline, unless `imageOf` says where they are. */
export function documentsOf(specs: Spec[], imageOf?: (spec: Spec) => string): any[] {
  const channelsOf = (spec: Spec) => (spec.channels ?? "stable").split(",");
  return [...new Set(specs.map(packageOf))].flatMap((name) => {
    const own = specs.filter((spec) => packageOf(spec) === name);
    const channels = [...new Set(own.flatMap(channelsOf))];
    const inline = (object: object) => ({ type: "olm.bundle.object", value: { data: btoa(JSON.stringify(object)) } });
    return [
      { schema: "olm.package", name, defaultChannel: channels[0] },
      ...channels.map((channel) => ({
        schema: "olm.channel",
        package: name,
        name: channel,
        entries: own.filter((spec) => channelsOf(spec).includes(channel)).map(entryOf),
      })),
      ...own.map((spec) => ({
        schema: "olm.bundle",
        package: name,
        name: nameOf(spec),
        image: imageOf?.(spec),
        properties: [
          { type: "olm.package", value: { packageName: name, version: spec.version } },
          ...(spec.owns ? [{ type: "olm.gvk", value: gvk(spec.owns, spec.group) }] : []),
          ...(spec.properties ?? []),
          ...(imageOf ? [] : objectsOf(spec).map(inline)),
        ],
      })),
    ];
  });
}

export const jsonOf = (documents: object[]) => documents.map((each) => JSON.stringify(each, undefined, 2)).join("\n");
export const catalogFolder = (specs: Spec[], more: object[] = []) =>
  folderOf({ "catalog.json": jsonOf([...documentsOf(specs), ...more]) });
export const catalogOf = (specs: Spec[], more: object[] = []) => openCatalog(catalogFolder(specs, more));

/** Each version replaces the one before it. */
export const line = (versions: string[], common: Partial<Spec> = {}): Spec[] =>
  versions.map((version, index) => ({ ...common, version, replaces: versions[index - 1] }));
