import {
  isKubeObject,
  type KubeObject,
  type ObjectMeta,
  type OwnerReference,
  type TypeRef,
} from "../../../core/k8s/object.js";
import { objectAt, objectsAt, stringAt, stringMapAt, stringsAt, valueAt } from "../../../core/primitives/json.js";
import { unlisted } from "../manifests.js";
import { parseYamlDocuments } from "../yaml/documents.js";

function ownersOf(object: KubeObject): OwnerReference[] {
  return objectsAt(object, "metadata", "ownerReferences").map((owner) => ({
    apiVersion: stringAt(owner, "apiVersion") ?? "",
    kind: stringAt(owner, "kind") ?? "",
    name: stringAt(owner, "name") ?? "",
    uid: stringAt(owner, "uid") ?? "",
    controller: owner.controller === true,
  }));
}

/** No server vouches for a dump, which may be edited or redacted, so its metadata is made to fit the type. */
function withSoundMetadata(object: KubeObject): KubeObject {
  const text = (field: string): string | undefined => stringAt(object.metadata, field) || undefined;
  const metadata: ObjectMeta = {
    name: object.metadata.name,
    namespace: text("namespace"),
    uid: text("uid"),
    generateName: text("generateName"),
    creationTimestamp: text("creationTimestamp"),
    deletionTimestamp: text("deletionTimestamp"),
    labels: stringMapAt(object.metadata, "labels"),
    annotations: stringMapAt(object.metadata, "annotations"),
    finalizers: stringsAt(object.metadata, "finalizers"),
    ownerReferences: ownersOf(object),
    managedFields: objectsAt(object.metadata, "managedFields").map((entry) => ({
      manager: stringAt(entry, "manager"),
      subresource: stringAt(entry, "subresource"),
      fieldsV1: text("deletionTimestamp") ? objectAt(entry, "fieldsV1") : undefined,
    })),
  };
  return { ...object, metadata };
}

/** `kubectl cluster-info dump -o yaml` prints one list after another, with no `---` between them. */
function withSeparators(text: string): string {
  return text.replace(/^(kind: \w+List\r?\nmetadata:.*\r?\n(?: +\S.*\r?\n)*)(?=\s*apiVersion: )/gm, "$1---\n");
}

/** The objects in one file, and the kinds that it lists. Documents that are no objects are passed over. */
export function objectsIn(text: string, file: string): { objects: KubeObject[]; listed: TypeRef[] } {
  const documents = parseYamlDocuments(withSeparators(text), file);
  const listed = documents.flatMap(({ value }) => {
    const [apiVersion, kind] = [stringAt(value, "apiVersion"), /^(.+)List$/.exec(stringAt(value, "kind") ?? "")?.[1]];
    return apiVersion && kind && valueAt(value, "items") !== undefined ? [{ apiVersion, kind }] : [];
  });
  const values = documents.flatMap((document) => unlisted({ ...document, file })).map(({ value }) => value);
  return { objects: values.filter(isKubeObject).map(withSoundMetadata), listed };
}
