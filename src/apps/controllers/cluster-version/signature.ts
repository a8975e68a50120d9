import type { Key } from "openpgp";
import { InputError, messageOf } from "../../../core/primitives/index.js";
import { objectAt, stringAt } from "../../../core/primitives/json.js";

export const MAX_SIGNATURE_BYTES = 50 << 10;

const ARMOURED_KEYS = /-----BEGIN PGP PUBLIC KEY BLOCK-----[^]*?-----END PGP PUBLIC KEY BLOCK-----/g;

/** Any one of its keys may sign. */
export interface Keyring {
  name: string;
  keys: Key[];
}

export async function readKeyring(name: string, text: string): Promise<Keyring> {
  const { readKeys } = await import("openpgp");
  const blocks = text.match(ARMOURED_KEYS) ?? [];
  if (blocks.length === 0) throw new InputError(`${name} holds no armoured OpenPGP public key`);
  try {
    return { name, keys: (await Promise.all(blocks.map((armoredKeys) => readKeys({ armoredKeys })))).flat() };
  } catch (error) {
    throw new InputError(`${name} holds a key that cannot be read: ${messageOf(error)}`);
  }
}

function hasOnly(value: unknown, ...fields: string[]): boolean {
  return Object.keys(objectAt(value) ?? {}).every((field) => fields.includes(field));
}

/** A field that is not understood might narrow what the signer vouches for, so none is allowed. */
function faultIn(claim: unknown, digest: string): string | undefined {
  const critical = objectAt(claim, "critical");
  const isUnderstood =
    hasOnly(claim, "critical", "optional") &&
    hasOnly(critical, "type", "image", "identity") &&
    hasOnly(critical?.image, "docker-manifest-digest") &&
    hasOnly(critical?.identity, "docker-reference");
  if (!isUnderstood) return "it has fields that are not known";
  if (critical?.type !== "atomic container signature" || !stringAt(critical, "identity", "docker-reference"))
    return "it is not the signature of an image";
  return stringAt(critical, "image", "docker-manifest-digest") === digest ? undefined : "it is for another digest";
}

/** Why a signed message does not vouch for this digest under this keyring. Undefined if it does. */
export async function faultOfSignature(
  bytes: Uint8Array,
  digest: string,
  keyring: Keyring,
): Promise<string | undefined> {
  const { readMessage, verify } = await import("openpgp");
  const config = { maxDecompressedMessageSize: MAX_SIGNATURE_BYTES };
  try {
    const message = await readMessage({ binaryMessage: bytes, config });
    const signed = await verify({
      message,
      verificationKeys: keyring.keys,
      expectSigned: true,
      format: "utf8",
      config,
    });
    const text: unknown = signed.data;
    return faultIn(JSON.parse(String(text)), digest);
  } catch (error) {
    return error instanceof SyntaxError ? "what it signs is not JSON" : messageOf(error);
  }
}
