import { dump } from "js-yaml";
import * as kinds from "../../../../src/core/k8s/kinds.js";
import type { TypeRef } from "../../../../src/core/k8s/object.js";

export const INCLUDED = { "include.release.openshift.io/self-managed-high-availability": "true" };
export const DELETED = { "release.openshift.io/delete": "true" };
export const CREATE_ONLY = { "release.openshift.io/create-only": "true" };
export const needing = (capability: string) => ({ "capability.openshift.io/name": capability });

/** `name` is `NAME` or `NAMESPACE/NAME`. */
export function manifest(type: TypeRef, name: string, fields: object = {}, annotations: object = {}): any {
  const [last, namespace] = name.split("/").reverse();
  const metadata = { name: last, ...(namespace && { namespace }), annotations: { ...INCLUDED, ...annotations } };
  return { ...type, metadata, ...fields };
}

export const settings = (name: string, value = "1", annotations = {}) =>
  manifest(kinds.CONFIG_MAP, name, { data: { value } }, annotations);

export function deployment(name: string, version: string, pod: object = {}, selector = "operator"): any {
  const labels = { [selector]: name.split("/").at(-1) };
  const containers = [{ name: "operator", image: `registry.test/operator:${version}` }];
  return manifest(kinds.DEPLOYMENT, name, {
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers, ...pod } } },
  });
}

export const expectation = (name: string, version: string, annotations = {}) =>
  manifest(kinds.CLUSTER_OPERATOR, name, { status: { versions: [{ name: "operator", version }] } }, annotations);

/** By file name. One that starts with `manifests/` is a template. */
export type Files = Record<string, string | object | object[]>;

export function payloadFiles(version: string, files: Files, metadata: object = {}): Record<string, string> {
  const tags = [{ name: "gate-keeper", from: { kind: "DockerImage", name: "registry.test/gate:1" } }];
  const all: Files = {
    "release-metadata": JSON.stringify({ kind: "cincinnati-metadata-v0", version, ...metadata }, undefined, 1),
    "image-references": JSON.stringify(
      { kind: "ImageStream", metadata: { name: version }, spec: { tags } },
      undefined,
      1,
    ),
    ...files,
  };
  const textOf = (content: Files[string]) =>
    typeof content === "string"
      ? content
      : [content]
          .flat()
          .map((each) => dump(each, { noRefs: true }))
          .join("---\n");
  return Object.fromEntries(
    Object.entries(all).map(([name, content]) => [
      name.startsWith("manifests/") ? name : `release-manifests/${name}`,
      textOf(content),
    ]),
  );
}

/** An operator in a namespace of its own: three manifests, and as many ConfigMaps as asked for. */
export function component(level: number, name: string, version: string, configMaps = 0): Files {
  const stem = `0000_${String(level).padStart(2, "0")}_${name}`;
  return {
    [`${stem}_00_namespace.yaml`]: manifest(kinds.NAMESPACE, `os-${name}`),
    [`${stem}_01_settings.yaml`]: Array.from({ length: configMaps }, (_, index) =>
      settings(`os-${name}/part-${index}`, version),
    ),
    [`${stem}_02_deployment.yaml`]: deployment(`os-${name}/${name}`, version),
    [`${stem}_03_operator.yaml`]: expectation(name, version),
  };
}
