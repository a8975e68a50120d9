import { CONFIG_MAP } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import { stringAt, stringMapAt, stringsAt } from "../../../core/primitives/json.js";
import {
  type Catalog,
  type CatalogOptions,
  currentDigest,
  openCatalog,
  SqliteCatalogError,
} from "../../../inputs/repositories/olm/index.js";
import type { Context } from "../../../io/runtime/context.js";
import { dockerConfigsIn } from "../pull-secrets.js";
import { namespaceOf } from "./api.js";
import { retireServers, serverOf } from "./catalog-pod.js";

export interface Reading {
  catalog: Catalog;
  /** Of the gRPC server, if there is one. */
  address?: string;
}

export function pullSecretsOf(source: KubeObject, { cluster }: Context): Promise<unknown[]> {
  const names = stringsAt(source, "spec", "secrets").map((name) => ({ namespace: namespaceOf(source), name }));
  return dockerConfigsIn(cluster, names);
}

async function readImage(
  source: KubeObject,
  image: string,
  known: Catalog | undefined,
  options: CatalogOptions,
  context: Context,
): Promise<Reading> {
  const digest = await currentDigest(image, options);
  if (known?.digest === digest) return { catalog: known };
  const pinned = `${image.replace(/@.*$/, "")}@${digest}`;
  try {
    const catalog = await openCatalog(`oci://${pinned}`, options);
    await retireServers(source, context);
    return { catalog };
  } catch (error) {
    if (!(error instanceof SqliteCatalogError)) throw error;
    const { pod, address } = await serverOf(source, pinned, context);
    const catalog = await openCatalog(`grpc://${address}`, options);
    await retireServers(source, context, pod);
    return { catalog, address };
  }
}

/** `known` is what the same spec gave last time. An image that has not changed since is not read again. */
export async function readCatalog(
  source: KubeObject,
  known: Catalog | undefined,
  options: CatalogOptions,
  context: Context,
): Promise<Reading> {
  const [type, image, address, configMap] = ["sourceType", "image", "address", "configMap"].map((field) =>
    stringAt(source, "spec", field),
  );
  if (type === "configmap" || type === "internal") {
    if (!configMap) throw new InputError(`a source of the type ${type} needs spec.configMap`);
    const found = await context.cluster.get({ ...CONFIG_MAP, namespace: namespaceOf(source), name: configMap });
    if (!found) throw new InputError(`there is no configmap/${configMap} in ${namespaceOf(source)}`);
    return { catalog: await openCatalog({ configMap, data: stringMapAt(found, "data") }, options) };
  }
  if (type !== "grpc") throw new InputError(`spec.sourceType is ${type ?? "missing"}, and must be grpc or configmap`);
  if (image) return readImage(source, image, known, options, context);
  if (address) return { catalog: await openCatalog(`grpc://${address}`, options), address };
  throw new InputError("a source of the type grpc needs spec.image or spec.address");
}
