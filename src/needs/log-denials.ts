import { describePermission, type Permission, type ServiceAccountRef } from "../model/rbac.js";
import type { Grant } from "../model/step.js";

/** A request that the API server refused for want of a permission, with its repeats folded. */
export interface Denial extends Grant {
  user: string;
  /** The object that it first asked for. A rule may allow some names and not others. */
  objectName?: string;
  count: number;
  /** Where it first stands, from 1. */
  line: number;
}

const QUOTE = /\\+u0022|\\+x22|&quot;|&#34;|\\+"/g;
const SCOPE = String.raw`(?: in (?:the namespace|project) "(?<namespace>[^"\s]*)"| at the cluster scope| in all namespaces)`;
const REFUSED = new RegExp(
  String.raw`(?:"(?<name>[^"\s]{1,253})" is forbidden: )?User "(?<user>[^"]{1,400})" cannot (?<verb>[a-z]+) (?:` +
    String.raw`path "(?<url>[^"\s]+)"|` +
    String.raw`(?:resource "(?<resource>[^"\s]+)" in API group "(?<group>[^"\s]*)"|(?<qualified>[a-z0-9./-]+))${SCOPE})`,
  "g",
);
const ESCALATED =
  /(?<binding>cluster)?role(?:binding)?s\.rbac\S* "[^"\s]+" is forbidden: user "(?<user>[^"]{1,400})" \(groups=[^)]*\) is attempting to grant RBAC permissions not currently held:(?<rules>(?:(?:\s|\\+[nr])*\{[^{}]*\})+)/g;
const HINT = / cannot |not currently held/;

/** The message may lie under any number of layers of JSON, each of which doubles the backslashes before a quote. */
function unescaped(text: string): string {
  return text.replace(QUOTE, '"');
}

type Sighting = Omit<Denial, "count" | "line">;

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

function refusalsIn(text: string): Sighting[] {
  return [...text.matchAll(REFUSED)].map(({ groups = {} }) => ({
    user: groups.user ?? "",
    permission: permissionIn(groups),
    namespace: groups.namespace || undefined,
    objectName: groups.name,
  }));
}

/** An operator may grant only what it holds. For a Role the message omits the namespace, so the user's own is assumed. */
function escalationsIn(text: string): Sighting[] {
  return [...text.matchAll(ESCALATED)].flatMap(({ groups: { binding, user = "", rules = "" } = {} }) => {
    const namespace = binding ? undefined : accountOf(user)?.namespace;
    return (rules.match(/\{[^{}]*\}/g) ?? []).flatMap((rule) => {
      const field = (key: string): string[] =>
        [...(new RegExp(`[{ ]${key}:\\[([^\\]]*)\\]`).exec(rule)?.[1] ?? "").matchAll(/"([^"]*)"/g)].map(
          ([, item = ""]) => item,
        );
      const targets = [
        ...field("APIGroups").flatMap((group) => field("Resources").map((resource) => ({ group, resource }))),
        ...field("NonResourceURLs").map((url) => ({ url })),
      ];
      const [objectName] = field("ResourceNames");
      return targets.flatMap((target) =>
        field("Verbs").map((verb) => ({ user, namespace, objectName, permission: { verb, ...target } })),
      );
    });
  });
}

export function accountOf(user: string): ServiceAccountRef | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

/** Equal for two denials that one rule would end. */
export function denialKey({ user, permission, namespace }: Sighting): string {
  return `${user} ${describePermission(permission)} ${namespace ?? ""}`;
}

/** The permissions that a log, or a condition's message, shows to be missing, in the order of their first mention. */
export function denialsIn(log: string): Denial[] {
  const denials = new Map<string, Denial>();
  const lines = log.split("\n");
  for (const [index, line] of lines.entries()) {
    if (!HINT.test(line)) continue;
    let end = index + 1;
    // A plain log has each rule that could not be granted on a line of its own.
    while (lines[end]?.trimStart().startsWith("{APIGroups") || lines[end]?.trimStart().startsWith("{NonResource"))
      end++;
    const text = unescaped(lines.slice(index, end).join("\n"));
    // One failure is often quoted several times in its line.
    const sightings = new Map(
      [...refusalsIn(text), ...escalationsIn(text)].map((sighting) => [denialKey(sighting), sighting]),
    );
    for (const [key, sighting] of sightings) {
      const known = denials.get(key) ?? { ...sighting, count: 0, line: index + 1 };
      denials.set(key, { ...known, count: known.count + 1 });
    }
  }
  return [...denials.values()];
}
