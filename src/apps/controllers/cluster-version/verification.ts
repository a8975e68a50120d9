import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { CONFIG_MAP, isKind } from "../../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject } from "../../../core/k8s/object.js";
import { codeOf, InputError, listed, messageOf, PawlError } from "../../../core/primitives/index.js";
import { stringMapAt } from "../../../core/primitives/json.js";
import type { Context } from "../../../io/runtime/context.js";
import { FetchError, fetchBytes, webUrlOf } from "./fetch.js";
import { faultOfSignature, type Keyring, MAX_SIGNATURE_BYTES, readKeyring } from "./signature.js";

const TRUST_NAME = "release-verification";
const TRUST_ANNOTATION = "release.openshift.io/verification-config-map";
const SIGNATURE_LABEL = "release.openshift.io/verification-signatures";
const KEY_PREFIX = "verifier-public-key-";
const MAX_IN_A_STORE = 9;

export class UnverifiedError extends PawlError {}

function entriesOf(configMap: KubeObject, field: string, prefix: string): [string, string][] {
  return Object.entries(stringMapAt(configMap, field)).filter(([key]) => key.startsWith(prefix));
}

/** Never the new payload's, which would vouch for itself, nor any that somebody has annotated in a namespace of theirs. */
async function trustOf({ cluster, namespace }: Context, running: readonly KubeObject[]): Promise<KubeObject> {
  const trust =
    (await cluster.get({ ...CONFIG_MAP, namespace, name: TRUST_NAME })) ??
    running.find((object) => isKind(object, CONFIG_MAP) && TRUST_ANNOTATION in (object.metadata.annotations ?? {}));
  if (trust) return trust;
  throw new UnverifiedError(`no public keys are configured; put them into configmap/${TRUST_NAME} in ${namespace}`);
}

async function* inCluster(
  { cluster, namespace: releaseNamespace }: Context,
  digest: string,
): AsyncIterable<Uint8Array> {
  for (const namespace of [releaseNamespace, "openshift-config-managed"]) {
    for await (const configMap of cluster.list({ ...CONFIG_MAP, namespace }, { labelSelector: SIGNATURE_LABEL })) {
      for (const [, encoded] of entriesOf(configMap, "binaryData", digest.replace(":", "-")))
        yield Buffer.from(encoded, "base64");
    }
  }
}

/** Undefined if the store has no such file. */
async function readFromStore(url: URL, signal: AbortSignal): Promise<Uint8Array | undefined> {
  try {
    if (url.protocol === "file:") return await readFile(fileURLToPath(url), { signal });
    return await fetchBytes(url, { accept: "*/*", mostBytes: MAX_SIGNATURE_BYTES, signal });
  } catch (error) {
    if (codeOf(error) === "ENOENT" || (error instanceof FetchError && error.status === 404)) return undefined;
    throw error;
  }
}

async function* inStore(store: URL, digest: string, signal: AbortSignal): AsyncIterable<Uint8Array> {
  for (let number = 1; number <= MAX_IN_A_STORE; number++) {
    const url = new URL(store);
    url.pathname = `${url.pathname.replace(/\/$/, "")}/${digest.replace(":", "=")}/signature-${number}`;
    const bytes = await readFromStore(url, signal);
    if (!bytes) return;
    yield bytes;
  }
}

/** The spec may not point at the controller's files. */
function storesOf(trust: KubeObject, named: readonly string[]): URL[] {
  const written =
    named.length > 0 ? named.map((text) => ["spec.signatureStores", text]) : entriesOf(trust, "data", "store-");
  return written.map(([where = "", text = ""]) => {
    const isFile = named.length === 0 && text.trim().startsWith("file://") && URL.canParse(text.trim());
    const url = isFile ? new URL(text.trim()) : webUrlOf(text.trim());
    if (!url) throw new InputError(`${where} is not the URL of a signature store`);
    return url;
  });
}

/**
 * Resolves if each keyring has signed this digest. `running` are the objects of the payload that the cluster has, and
 * `stores` take the place of the configured ones.
 */
export async function verifyDigest(
  context: Context,
  digest: string,
  { running, stores }: { running: readonly KubeObject[]; stores: readonly string[] },
): Promise<void> {
  const trust = await trustOf(context, running);
  const keyrings = await Promise.all(
    entriesOf(trust, "data", KEY_PREFIX).map(([name, text]) => readKeyring(name, text)),
  );
  if (keyrings.length === 0)
    throw new UnverifiedError(`${fullNameOf(trust)} has no key that starts with ${KEY_PREFIX}`);
  const unsatisfied = new Set<Keyring>(keyrings);
  const faults = new Set<string>();
  const search = async (signatures: AsyncIterable<Uint8Array>): Promise<void> => {
    for await (const bytes of signatures) {
      for (const keyring of unsatisfied) {
        const fault = await faultOfSignature(bytes, digest, keyring);
        if (fault) faults.add(`a signature is refused: ${fault}`);
        else unsatisfied.delete(keyring);
      }
      if (unsatisfied.size === 0) return;
    }
  };
  await search(inCluster(context, digest));
  for (const store of storesOf(trust, stores)) {
    if (unsatisfied.size === 0) break;
    await search(inStore(store, digest, context.signal)).catch((error: unknown) => faults.add(messageOf(error)));
  }
  context.signal.throwIfAborted();
  if (unsatisfied.size === 0) return;
  const names = [...unsatisfied].map(({ name }) => name).join(", ");
  throw new UnverifiedError(
    `unable to verify ${digest} against keyrings: ${names} (${listed([...faults]) || "no signature was found"})`,
  );
}
