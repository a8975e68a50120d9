import { masked } from "../k8s/credentials/in-fields.js";
import type { Hide } from "../k8s/credentials/in-text.js";
import { isKind, SECRET } from "../k8s/kinds.js";
import type { KubeObject } from "../k8s/object.js";
import { HIDDEN, type Scrubber } from "../k8s/secrets.js";
import { stringifyJson } from "../primitives/index.js";
import type { FieldPath } from "../primitives/json.js";
import type { FieldChange } from "../release/reports/plan-report.js";

/** One side of a field's change. */
export interface Side {
  object: KubeObject;
  path: FieldPath;
  value: unknown;
}

type Texts = Pick<FieldChange, "before" | "after">;

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const CHANGED = "(hidden, changed)";
/** A credential's number between two characters of private use, until the two sides have been compared. */
const PLACEHOLDER = /\uE000\d+\uE001/g;

function textOf(value: unknown): string {
  return typeof value === "string" && value !== "" ? value : stringifyJson(value);
}

function withPlaceholders({ object, path, value }: Side, scrub: Scrubber, hide: Hide): string | undefined {
  if (value === undefined) return undefined;
  if (path.includes(LAST_APPLIED) || (isKind(object, SECRET) && /^(data|stringData)$/.test(`${path[0]}`)))
    return HIDDEN;
  const shown = masked(value, path, object, { hide, scrub: (text) => scrub(text, hide) });
  // A key or a number may repeat a Secret's value too.
  return typeof shown === "string" ? textOf(shown) : scrub(textOf(shown), hide);
}

/** Both values without their credentials. In a text of several lines, one that changes only in a credential says so. */
export function maskedTexts(older: Side, newer: Side, scrub: Scrubber): Texts {
  const numbers = new Map<string, number>();
  const hide: Hide = (credential) => {
    if (!numbers.has(credential)) numbers.set(credential, numbers.size);
    return `\uE000${numbers.get(credential)}\uE001`;
  };
  const [before, after] = [withPlaceholders(older, scrub, hide), withPlaceholders(newer, scrub, hide)];
  if (numbers.size === 0) return { before, after };
  const plain = (text: string): string => text.replace(PLACEHOLDER, HIDDEN);
  const [oldLines = [], newLines] = [before?.split("\n"), after?.split("\n")];
  const [exact, alike] = [new Set(oldLines), new Set(oldLines.map(plain))];
  const hasLines = oldLines.length > 1 || after?.includes("\n");
  const marked = newLines?.map((line) =>
    hasLines && !exact.has(line) && alike.has(plain(line)) ? line.replace(PLACEHOLDER, CHANGED) : plain(line),
  );
  return { before: before && plain(before), after: marked?.join("\n") };
}

function revealed({ object, path, value }: Side): string | undefined {
  if (value === undefined) return undefined;
  if (!isKind(object, SECRET) || path[0] !== "data" || typeof value !== "string") return textOf(value);
  const decoded = Buffer.from(value, "base64").toString();
  // Binary data, such as a keystore, stays in base64.
  return textOf(decoded.includes("\uFFFD") ? value : decoded);
}

export function revealedTexts(older: Side, newer: Side): Texts {
  return { before: revealed(older), after: revealed(newer) };
}
