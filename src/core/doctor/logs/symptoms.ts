/** A known kind of failure in a log. It is told in pawl's words, since a log's own may hold a secret. */
export interface Symptom {
  kind: "api-missing" | "webhook" | "heap" | "owner-finalizers" | "other";
  /** A clause, to follow "its log shows that". */
  text: string;
  /** The names that the line gives. */
  names: Record<string, string | undefined>;
  count: number;
  line: number;
}

interface Sign {
  kind: Symptom["kind"];
  pattern: RegExp;
  text: (names: Symptom["names"]) => string;
}

const Q = String.raw`\\{0,16}"`;
const NAME = String.raw`[\w./-]{1,253}`;
const apiMissing: Sign["text"] = ({ kind, api }) => `the cluster does not serve ${kind} in ${api}`;

/** A cause comes before its effects. */
const SIGNS: readonly Sign[] = [
  {
    kind: "api-missing",
    pattern: new RegExp(`no matches for kind ${Q}(?<kind>\\w{1,63})${Q} in (?:version|group) ${Q}(?<api>${NAME})${Q}`),
    text: apiMissing,
  },
  {
    kind: "api-missing",
    pattern: new RegExp(`Failed to find exact match for (?<api>${NAME})\\.(?<kind>\\w{1,63}) by \\[kind`),
    text: apiMissing,
  },
  {
    kind: "webhook",
    pattern: new RegExp(`failed calling webhook ${Q}(?<webhook>${NAME})${Q}`),
    text: ({ webhook }) => `the API server could not call the webhook ${webhook}`,
  },
  {
    kind: "owner-finalizers",
    pattern: /cannot set blockOwnerDeletion if an ownerReference refers to a resource you can/,
    text: () => "it may not update the finalizers of the resource that owns what it creates",
  },
  {
    kind: "heap",
    pattern: /java\.lang\.OutOfMemoryError|JavaScript heap out of memory|runtime: out of memory/,
    text: () => "its runtime ran out of memory",
  },
  { kind: "other", pattern: /exec format error/, text: () => "the image is for another processor architecture" },
  {
    kind: "other",
    pattern: /(?:flag provided but not defined|unknown flag): (?<flag>-[\w.-]{1,63})/,
    text: ({ flag }) => `the program does not know the flag ${flag}, so image and manifest differ in version`,
  },
  {
    kind: "other",
    pattern: /serving-certs\/tls\.(?:crt|key): no such file/,
    text: () => "its webhook's certificate is not mounted",
  },
  {
    kind: "other",
    pattern: /timed out waiting for cache(?:s)? to (?:be synced|sync)/,
    text: () => "it could not list a kind that it watches, for want of a permission or a CRD",
  },
  { kind: "other", pattern: /leader ?election lost/i, text: () => "it could not renew its Lease in time" },
  { kind: "other", pattern: /(?:^|Z )panic: /, text: () => "the program panicked" },
];

/** controller-runtime names the kind that it was reconciling. */
const RECONCILED = [
  new RegExp(`(?:controller|reconciler ?)Group(?:${Q})?[:=] ?${Q}(?<group>${NAME})${Q}`, "i"),
  new RegExp(`(?:controller|reconciler ?)Kind(?:${Q})?[:=] ?${Q}(?<kind>\\w{1,63})${Q}`, "i"),
  new RegExp(`\\bnamespace(?:${Q})?[:=] ?${Q}(?<namespace>[a-z0-9-]{1,63})${Q}`),
];

const ANY_SIGN = new RegExp(SIGNS.map(({ pattern }) => pattern.source.replace(/\(\?<\w+>/g, "(?:")).join("|"), "i");

function namesIn(line: string, { kind, pattern }: Sign): Symptom["names"] | undefined {
  const match = pattern.exec(line);
  if (!match) return undefined;
  if (kind !== "owner-finalizers") return { ...match.groups };
  return Object.fromEntries(RECONCILED.flatMap((sign) => Object.entries(sign.exec(line)?.groups ?? {})));
}

/** Each once, with its repeats folded. */
export function symptomsIn(lines: readonly string[]): Symptom[] {
  const suspects = lines.flatMap((text, index) => (ANY_SIGN.test(text) ? [{ text, line: index + 1 }] : []));
  const symptoms = new Map<string, Symptom>();
  for (const sign of SIGNS) {
    for (const { text: logged, line } of suspects) {
      const names = namesIn(logged, sign);
      if (!names) continue;
      const [text, key] = [sign.text(names), JSON.stringify([sign.text(names), names.kind])];
      const known = symptoms.get(key) ?? { kind: sign.kind, text, names, count: 0, line };
      symptoms.set(key, { ...known, count: known.count + 1 });
    }
  }
  return [...symptoms.values()];
}
