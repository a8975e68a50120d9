import { gunzipSync, gzipSync } from "node:zlib";
import { fullNameOf, type KubeObject, type Ref } from "../../core/k8s/object.js";
import { InputError, parseJson, stringifyJson } from "../../core/primitives/index.js";
import { stringAt } from "../../core/primitives/json.js";

/** The version of all that the ledger stores. A change to any stored shape raises it, and brings a migration. */
export const FORMAT = 2;

const SECRET_TYPE = "pawl.dev/ledger";

/** Something that pawl stored cannot be read. Nothing is changed on such evidence. */
export class DamagedLedgerError extends InputError {
  /** Names the Secret, and says what is wrong with it. */
  readonly fault: string;

  constructor(secret: Ref, fault: string) {
    super(
      `the ledger is damaged: ${fullNameOf(secret)} ${fault}. ` +
        "Restore that Secret from a backup, or see docs/reference/storage.md for how to start a new ledger",
    );
    this.fault = `${fullNameOf(secret)} ${fault}`;
  }
}

export class MissingChunkError extends DamagedLedgerError {
  constructor(secret: Ref) {
    super(secret, "is missing");
  }
}

export function pack(value: unknown): Buffer {
  return gzipSync(stringifyJson(value));
}

/** Gzip's checksum catches damage. */
export function unpack(bytes: Buffer, secret: Ref): unknown {
  try {
    return parseJson(gunzipSync(bytes).toString());
  } catch {
    throw new DamagedLedgerError(secret, "holds data that cannot be decoded");
  }
}

export function secretHolding(bytes: Buffer, ref: Ref, labels: Record<string, string>): KubeObject {
  const { apiVersion, kind, namespace, name } = ref;
  const data = { format: Buffer.from(String(FORMAT)).toString("base64"), content: bytes.toString("base64") };
  return { apiVersion, kind, metadata: { namespace, name, labels }, type: SECRET_TYPE, data };
}

function fieldOf(secret: KubeObject, key: string): Buffer {
  return Buffer.from(stringAt(secret, "data", key) ?? "", "base64");
}

export function formatOf(secret: KubeObject): number {
  return Number(fieldOf(secret, "format").toString());
}

/** Format 2 only adds fields, so what format 1 stored is read as it is. */
export function contentOfSecret(secret: KubeObject, ref: Ref): Buffer {
  const format = formatOf(secret);
  if (format > FORMAT) {
    throw new InputError(
      `${fullNameOf(ref)} has ledger format ${format}, and this pawl reads up to ${FORMAT}. Use a newer pawl`,
    );
  }
  if (!Number.isInteger(format) || format < 1) throw new DamagedLedgerError(ref, "has no format version");
  return fieldOf(secret, "content");
}
