import { CRD, isKind, MUTATING_WEBHOOK, VALIDATING_WEBHOOK } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject } from "../../k8s/object.js";
import { groupBy, listed, MINUTE_MS } from "../../primitives/index.js";
import { type JsonObject, objectsAt, stringAt, stringsAt } from "../../primitives/json.js";
import { backendsOf } from "../../release/backends.js";
import type { Backend } from "../../release/step.js";
import { BRIEF, type DoctorContext } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { type Outage, stateOf } from "../outage.js";

const RULE = "webhook-dead";
const RECENT_MS = 5 * MINUTE_MS;

interface Hook {
  name: string;
  /** Absent for one that is called by URL. */
  backend?: Backend;
  /** Absent for a conversion webhook. */
  admission?: JsonObject;
}

function hooksOf(object: KubeObject): Hook[] {
  const backends = backendsOf(object);
  if (isKind(object, CRD)) return backends.map(({ backend }) => ({ name: object.metadata.name, backend }));
  return objectsAt(object, "webhooks")
    .map((admission, index) => ({
      name: stringAt(admission, "name") ?? "",
      backend: backends.find(({ path }) => path[1] === index)?.backend,
      admission,
    }))
    .filter(({ admission }) => objectsAt(admission, "rules").length > 0);
}

/** The latest complaint about each webhook in the last few minutes' events. */
async function failedCalls(context: DoctorContext): Promise<Map<string, string>> {
  const calls = (await context.warnings()).flatMap((event): [string, string][] => {
    const [complaint, name] = /failed calling webhook "([^"]+)".*/.exec(stringAt(event, "message") ?? "") ?? [];
    const seen = stringAt(event, "series", "lastObservedTime") ?? stringAt(event, "lastTimestamp");
    return complaint && name && context.since(seen ?? event.metadata.creationTimestamp) < RECENT_MS
      ? [[name, complaint]]
      : [];
  });
  return new Map(calls);
}

async function outageOf(
  context: DoctorContext,
  object: KubeObject,
  hook: Hook,
  complaint?: string,
): Promise<Outage | undefined> {
  const state = hook.backend ? await stateOf(context, hook.backend) : "unknown";
  if (typeof state === "object")
    return context.isOverdue(object, object.metadata.creationTimestamp, BRIEF) ? state : undefined;
  if (state === "starting") context.leaveOpen(fullNameOf(object), "its server is starting");
  if (complaint === undefined) return undefined;
  if (/x509|tls:/.test(complaint)) {
    const renew = "Renew the server's certificate, or have its CA injected into caBundle again:";
    return {
      cause: "the API server does not trust its certificate",
      remedy: [renew, context.commands.on("edit", object)],
    };
  }
  // With ready pods, a complaint is most often from the moment before they were ready.
  return hook.backend ? undefined : { cause: "its URL gives no answer", remedy: ["Bring its server back."] };
}

function problemOf({ commands }: DoctorContext, object: KubeObject, hooks: readonly Hook[], outage: Outage): Problem {
  const base = { rule: RULE, object, evidence: [outage.evidence] };
  if (isKind(object, CRD)) {
    const served = objectsAt(object, "spec", "versions").filter((version) => version.served === true);
    const converts = served.length > 1 || stringsAt(object, "status", "storedVersions").length > 1;
    return {
      ...base,
      severity: converts ? "error" : "warning",
      cause: `its conversion webhook is dead, so its objects cannot be read in another version than they are stored in: ${outage.cause}`,
      remedy: [...outage.remedy, "Do not delete the CRD, which deletes its objects.", commands.on("describe", object)],
    };
  }
  const closed = hooks.filter(({ admission }) => admission?.failurePolicy !== "Ignore");
  const resources = (closed.length > 0 ? closed : hooks).flatMap(({ admission }) =>
    objectsAt(admission, "rules").flatMap((rule) => stringsAt(rule, "resources")),
  );
  const effect = closed.length > 0 ? "are refused" : "pass unchecked";
  const removal: RemedyLine[] =
    hooks.length === hooksOf(object).length
      ? [
          "If its operator was removed for good, remove this too. Its checks then no longer apply:",
          commands.on("delete", object),
        ]
      : ["If those webhooks are no longer wanted, take them out:", commands.on("edit", object)];
  return {
    ...base,
    severity: closed.length > 0 ? "error" : "warning",
    cause: `${listed(hooks.map(({ name }) => name))} cannot be called, so writes to ${listed([...new Set(resources)])} ${effect}: ${outage.cause}`,
    evidence: [`failurePolicy is ${closed.length > 0 ? "Fail" : "Ignore"}`, outage.evidence],
    remedy: [...outage.remedy, ...removal],
  };
}

export const webhookDead: Diagnosis = async (context) => {
  const complaints = await failedCalls(context);
  // Of one namespace: the webhooks that it serves, and those that it suffers from.
  const concerns = ({ name, backend }: Hook): boolean =>
    context.namespace === undefined || backend?.namespace === context.namespace || complaints.has(name);
  const query = { namespace: undefined, keep: (object: KubeObject): boolean => hooksOf(object).some(concerns) };
  const lists = await Promise.all([VALIDATING_WEBHOOK, MUTATING_WEBHOOK, CRD].map((type) => context.list(type, query)));
  const problems = lists
    .flatMap((list) => list ?? [])
    .map(async (object) => {
      const dead: { hook: Hook; outage: Outage }[] = [];
      for (const hook of hooksOf(object).filter(concerns)) {
        const complaint = complaints.get(hook.name);
        const outage = await outageOf(context, object, hook, complaint);
        if (outage) dead.push({ hook, outage: { ...outage, evidence: outage.evidence ?? complaint } });
      }
      return [...groupBy(dead, ({ outage }) => outage.cause).values()].map((group) =>
        problemOf(
          context,
          object,
          group.map(({ hook }) => hook),
          group[0].outage,
        ),
      );
    });
  return (await Promise.all(problems)).flat();
};
