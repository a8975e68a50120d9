import { gunzipSync } from "node:zlib";
import { PawlError } from "../model/errors.js";
import { stringAt } from "../model/json.js";
import { CONFIG_MAP, isKind, SECRET } from "../model/kinds.js";
import { fullNameOf, type KubeObject } from "../model/object.js";
import { listAll, type Reader } from "./reading.js";

const LARGEST_RECORD_BYTES = 256 * 2 ** 20;

/** The objects in which Helm keeps a release's revisions, oldest first. */
export async function helmRecordOf(reader: Reader, name: string, namespace: string | undefined): Promise<KubeObject[]> {
  const labelSelector = `owner=helm,name=${name}`;
  const lists = [SECRET, CONFIG_MAP].map((type) => listAll(reader, { ...type, namespace }, { labelSelector }));
  const revisionOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.version);
  return (await Promise.all(lists)).flat().sort((a, b) => revisionOf(a) - revisionOf(b));
}

/** The YAML that one revision installed. */
export function manifestIn(record: KubeObject): string {
  const stored = stringAt(record, "data", "release") ?? "";
  const packed = Buffer.from(isKind(record, SECRET) ? Buffer.from(stored, "base64").toString() : stored, "base64");
  try {
    return (
      stringAt(JSON.parse(gunzipSync(packed, { maxOutputLength: LARGEST_RECORD_BYTES }).toString()), "manifest") ?? ""
    );
  } catch {
    throw new PawlError(
      `Helm's record ${fullNameOf(record)} cannot be decoded, so pawl cannot tell what Helm installed`,
    );
  }
}
