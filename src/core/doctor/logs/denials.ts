import { describePermission, type Grant, type Permission, type ServiceAccountRef } from "../../k8s/rbac.js";
import { groupBy } from "../../primitives/index.js";

/** A request that the API server refused for want of a permission, with its repeats folded. */
export interface Denial extends Grant {
  user: string;
  /** The object that it first asked for. A rule may allow some names and not others. */
  objectName?: string;
  /** Roles that the user is bound to and that do not exist, such as `clusterrole/manager`. */
  absentRoles?: string[];
  count: number;
  /** Where it first stands, from 1. */
  line: number;
  lastLine: number;
}

// What is taken from a log goes into rules and commands, so each part admits only what the server could have said.
const USER = String.raw`(?<user>[\w:@.#/+=|~-]{1,400})`;
const WORD = String.raw`[\w*][\w.*/-]{0,252}`;
const SCOPE = String.raw`(?: in (?:the namespace|project) "(?<namespace>[a-z0-9-]{0,63})"| at the cluster scope| in all namespaces)`;
const REFUSED = new RegExp(
  String.raw`(?:"(?<name>[\w:@.-]{1,253})" is forbidden: )?User "${USER}" cannot (?<verb>[a-z-]{1,40}) (?:` +
    String.raw`path "(?<url>/[\w./*-]{0,400})"|` +
    String.raw`(?:resource "(?<resource>${WORD})" in API group "(?<group>${WORD}|)"|(?<qualified>${WORD}))${SCOPE})` +
    String.raw`(?:: RBAC: \[?(?<absent>(?:\w+\.rbac\.authorization\.k8s\.io "[\w:.-]{1,253}" not found(?:, )?)+))?`,
  "g",
);
const ESCALATED = new RegExp(
  String.raw`(?<binding>cluster)?role(?:binding)?s\.rbac[\w.]{0,40} "[^"\s]{1,253}" is forbidden: user "${USER}" \(groups=[^)]{0,2000}\) ` +
    String.raw`is attempting to grant RBAC permissions not currently held:(?<rules>(?:(?:\s|\\+[nr]){0,40}\{[^{}]*\})+)`,
  "g",
);
/** Java's fabric8 client, where it drops the server's words. Admission refuses with a 403 too, but never so tersely. */
const BARE_REFUSAL =
  /Failure executing: (?<method>[A-Z]+) at: https?:\/\/[^/\s]+(?<path>\/[\w./:-]{1,900})(?<query>\?\S{0,2000})? ?\. Message: Forbidden(?:\.(?=$|[\s"\\])|$)/g;
const REQUEST_PATH =
  /^\/(?:api|apis\/(?<group>[^/]+))\/[^/]+(?:\/namespaces\/(?<namespace>[a-z0-9-]+)(?=\/))?\/(?<plural>\w+)(?:\/(?<name>[^/]+)(?<subresource>\/\w+)?)?$/;
const HINT = /\b[Uu]ser\b|is forbidden|Failure executing/;
const LISTED_RULE = /^\s*\{(?:APIGroups|NonResource)/;
const IS_WORD = new RegExp(`^(?:/?${WORD}|/|)$`);
/** A terminal, a mail or YAML may have broken a message over so many further lines. */
const MAX_WRAPS = 5;
/** The server lists one resource in each rule. One that multiplies out to more than this is not its work. */
const MAX_IN_RULE = 1000;

const QUOTE_OR_ESCAPE = /\\+(?:"|u0022|x22)?|&quot;|&#34;|&#x22;|[\u201c\u201d]/g;
const COLOUR = /\p{Cc}\[[\d;]*[mK]/gu;

/** The message may lie under any number of layers of JSON, each of which doubles the backslashes before a quote. */
function unescaped(text: string): string {
  // A copy from a web page or a chat has no-break spaces.
  const spaced = text.replace(COLOUR, "").replaceAll("\u00a0", " ");
  const plain = spaced.replace(QUOTE_OR_ESCAPE, (found) => (found.endsWith("\\") ? found : '"'));
  // An export to CSV doubles every quote.
  return /[Uu]ser ""\w/.test(plain) ? plain.replaceAll('""', '"') : plain;
}

type Observation = Omit<Denial, "count" | "line" | "lastLine">;

function permissionIn({
  verb = "",
  url,
  resource,
  group = "",
  qualified = "",
}: Record<string, string | undefined>): Permission {
  if (url !== undefined) return { verb, url };
  if (resource !== undefined) return { verb, group, resource };
  // Before Kubernetes 1.12: `deployments.apps/scale`.
  const [, plural = "", inGroup = "", subresource = ""] = /^([^./]+)(?:\.([^/]+))?(\/.+)?$/.exec(qualified) ?? [];
  return { verb, group: inGroup, resource: `${plural}${subresource}` };
}

function refusalsIn(text: string): Observation[] {
  return [...text.matchAll(REFUSED)].map(({ groups = {} }) => ({
    user: groups.user ?? "",
    permission: permissionIn(groups),
    namespace: groups.namespace || undefined,
    objectName: groups.name,
    absentRoles: groups.absent?.split(", ").map((role) => `${role.split(".")[0]}/${role.split('"')[1]}`),
  }));
}

function verbOf(method: string, isOneObject: boolean, query: string): string | undefined {
  if (method === "GET") return /[?&]watch=(?:true|1)/.test(query) ? "watch" : isOneObject ? "get" : "list";
  if (method === "DELETE") return isOneObject ? "delete" : "deletecollection";
  return { POST: "create", PUT: "update", PATCH: "patch" }[method];
}

function bareRefusalsIn(text: string, user: string): Observation[] {
  return [...text.matchAll(BARE_REFUSAL)].flatMap(({ groups: { method = "", path = "", query = "" } = {} }) => {
    const { group = "", namespace, plural, name, subresource = "" } = REQUEST_PATH.exec(path)?.groups ?? {};
    const verb = verbOf(method, name !== undefined, query);
    if (!plural || !verb) return [];
    return { user, namespace, objectName: name, permission: { verb, group, resource: `${plural}${subresource}` } };
  });
}

/** An operator may grant only what it holds. For a Role the message omits the namespace, so the user's own is assumed. */
function escalationsIn(text: string): Observation[] {
  return [...text.matchAll(ESCALATED)].flatMap(({ groups: { binding, user = "", rules = "" } = {} }) => {
    const namespace = binding ? undefined : accountOfUser(user)?.namespace;
    return (rules.match(/\{[^{}]*\}/g) ?? []).flatMap((rule) => {
      const field = (key: string): string[] =>
        [...(new RegExp(`[{ ]${key}:\\[([^\\]]*)\\]`).exec(rule)?.[1] ?? "").matchAll(/"([^"]*)"/g)]
          .map(([, item = ""]) => item)
          .filter((item) => key === "ResourceNames" || IS_WORD.test(item));
      const [groups, resources] = [field("APIGroups"), field("Resources")];
      const [urls, verbs] = [field("NonResourceURLs"), field("Verbs")];
      if (verbs.length === 0 || (groups.length * resources.length + urls.length) * verbs.length > MAX_IN_RULE)
        return [];
      const targets = [
        ...groups.flatMap((group) => resources.map((resource) => ({ group, resource }))),
        ...urls.map((url) => ({ url })),
      ];
      const [objectName] = field("ResourceNames");
      return targets.flatMap((target) =>
        verbs.map((verb) => ({ user, namespace, objectName, permission: { verb, ...target } })),
      );
    });
  });
}

export function accountOfUser(user: string): ServiceAccountRef | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** Equal for two denials that one rule would end. */
export function denialKey({ user, permission, namespace }: Observation): string {
  return `${user} ${describePermission(permission)} ${namespace ?? ""}`;
}

function observationsIn(raw: string, writer: string | undefined): Observation[] {
  if (!/cannot|currently held|Forbidden/.test(raw)) return [];
  const text = unescaped(raw);
  const named = [...refusalsIn(text), ...escalationsIn(text)];
  return named.length > 0 || writer === undefined ? named : bareRefusalsIn(text, writer);
}

/** The refusals that begin on one line, and the index of the line after them. */
function refusalsAt(lines: readonly string[], start: number, writer: string | undefined): [Observation[], number] {
  // A rule begins no message, and looking on from each of a long list would take quadratic time.
  if (LISTED_RULE.test(lines[start] ?? "")) return [observationsIn(lines[start] ?? "", writer), start + 1];
  const endOfRules = (from: number): number => {
    let end = from;
    // A plain log has each rule that could not be granted on a line of its own.
    while (LISTED_RULE.test(lines[end] ?? "")) end++;
    return end;
  };
  const whole = observationsIn(lines.slice(start, endOfRules(start + 1)).join("\n"), writer);
  if (whole.length > 0) return [whole, endOfRules(start + 1)];
  const following = lines.slice(start + 1, start + 1 + MAX_WRAPS);
  if (!/cannot|held/.test(`${lines[start]}${following.join("")}`)) return [[], start + 1];
  for (const [index, line] of following.entries()) {
    if (observationsIn(line, writer).length > 0) break;
    const end = endOfRules(start + index + 2);
    const pieces = lines.slice(start, end);
    // Text is folded at its spaces, and a terminal cuts anywhere.
    for (const joined of [pieces.map((piece) => piece.trim()).join(" "), pieces.join("")]) {
      const wrapped = observationsIn(joined, writer);
      if (wrapped.length > 0) return [wrapped, end];
    }
  }
  return [[], start + 1];
}

/**
 * The permissions that a log, or a condition's message, shows to be missing, in the order of their first mention.
 * A refusal that names no user is taken for `writer`'s, and left out without one.
 */
export function denialsIn(log: string, writer?: string): Denial[] {
  const denials = new Map<string, Denial>();
  const lines = linesOf(log);
  for (let index = 0; index < lines.length; ) {
    const line = index + 1;
    const [observations, next] = HINT.test(lines[index] ?? "") ? refusalsAt(lines, index, writer) : [[], line];
    // One failure is often quoted several times in its line.
    for (const [key, [observation]] of groupBy(observations, denialKey)) {
      const known = denials.get(key) ?? { ...observation, count: 0, line };
      denials.set(key, { ...known, count: known.count + 1, lastLine: line });
    }
    index = next;
  }
  return [...denials.values()];
}

export function linesOf(log: string): string[] {
  return log.split(log.includes("\n") ? /\r?\n/ : "\r");
}
