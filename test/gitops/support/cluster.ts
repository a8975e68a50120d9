import { ApiError } from "../../../src/io/kube/api-error.js";
import { eventually, type Scene } from "../../engine/operations/apply/scene.js";

/** Creates an object. Another tool's kind gets a CRD that takes any fields. */
export async function applyNow(scene: Scene, made: any): Promise<void> {
  const { apiVersion, kind } = made;
  const [group, version] = apiVersion.split("/");
  const isNamespaced = !/^Cluster(Catalog|Extension)$/.test(kind);
  if (/\.(?:io|com)$/.test(group) && !group.endsWith("k8s.io")) {
    const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const spec = {
      group,
      names: { kind, plural },
      scope: isNamespaced ? "Namespaced" : "Cluster",
      versions: [{ name: version, served: true, storage: true, schema }],
    };
    await scene.admin
      .create({
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "CustomResourceDefinition",
        metadata: { name: `${plural}.${group}` },
        spec,
      })
      .catch((error: unknown) => {
        if (!(error instanceof ApiError && error.status === 409)) throw error;
      });
  }
  await eventually(async () => {
    await scene.admin.discover({ refresh: true });
    await scene.admin.create(isNamespaced ? scene.placed(made) : made);
  });
}
