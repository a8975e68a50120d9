import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes } from "node:crypto";
import { dataOf } from "../../core/k8s/data-keys.js";
import { isKind, SECRET } from "../../core/k8s/kinds.js";
import type { KubeObject, Ref } from "../../core/k8s/object.js";
import type { Inventory } from "../../core/release/inventory.js";
import { ApiError } from "../../io/kube/api-error.js";
import type { Blob } from "./blobs.js";
import { pack, unpack } from "./encoding.js";

/** A stored value that lies outside the release namespace, beside the Secrets whose data it holds. */
export interface RemotePart {
  namespace: string;
  blob: Blob;
}

/** The namespace of a Secret whose data the readers of `releaseNamespace` must not learn. */
export function remoteNamespaceOf(object: KubeObject, releaseNamespace: string): string | undefined {
  const { namespace } = object.metadata;
  const holdsData = isKind(object, SECRET) && [...dataOf(object).values()].some((value) => value !== "");
  return holdsData && namespace !== releaseNamespace ? namespace : undefined;
}

/** The other namespaces in which an inventory has Secrets. */
export function secretNamespacesOf(inventory: Inventory, releaseNamespace: string): Set<string> {
  const refs = [...inventory.values()].map(({ ref }) => ref);
  return new Set(
    refs.flatMap((ref) => (isKind(ref, SECRET) && ref.namespace !== releaseNamespace ? (ref.namespace ?? []) : [])),
  );
}

/** Whether a chunk was refused because its namespace does not exist, or is being deleted. */
export function lacksNamespace(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 404 || error.message.includes("is being terminated"));
}

/** Every remote part holds one, so that the digest which names its chunk says nothing of its data either. */
export function newKey(): string {
  return randomBytes(32).toString("hex");
}

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

function jointKey(keys: readonly string[]): Buffer {
  return createHash("sha256").update(keys.join()).digest();
}

/** For what may reveal the Secrets of several namespaces: reading it takes the key of each. */
export function encrypt(value: unknown, keys: readonly string[]): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, jointKey(keys), nonce);
  return Buffer.concat([nonce, cipher.update(pack(value)), cipher.final(), cipher.getAuthTag()]).toString("base64");
}

export function decrypt(text: string, keys: readonly string[], holder: Ref): unknown {
  const bytes = Buffer.from(text, "base64");
  const decipher = createDecipheriv(CIPHER, jointKey(keys), bytes.subarray(0, NONCE_BYTES));
  decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
  return unpack(Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]), holder);
}

/** Makes an object's digest useless for guessing its data. Doing it twice gives the digest back. */
export function maskDigest(digest: string, key: string, subject: string): string {
  const mask = createHmac("sha256", key).update(subject).digest();
  return Buffer.from(Buffer.from(digest, "hex").map((byte, index) => byte ^ (mask[index] ?? 0))).toString("hex");
}
