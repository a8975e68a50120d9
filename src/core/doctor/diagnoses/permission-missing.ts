import { isReady } from "../../health/pod.js";
import { conditionsOf } from "../../k8s/conditions.js";
import { SERVICE_ACCOUNT } from "../../k8s/kinds.js";
import { fullNameOf, groupOf, type KubeObject, nameOf, type Ref } from "../../k8s/object.js";
import { identityOf, type ServiceAccountRef } from "../../k8s/rbac.js";
import type { Origin } from "../../primitives/errors.js";
import { groupBy } from "../../primitives/group-by.js";
import { stringAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Severity } from "../../release/finding.js";
import type { Diagnosis, Trouble } from "../diagnosis.js";
import { grantAdvice, type Refusals, refusalText, ruleKey } from "../grant-advice.js";
import type { Inquiry } from "../inquiry.js";
import { type LogToRead, logsToRead } from "../logs/choice.js";
import { accountOf, denialKey, denialsIn } from "../logs/denials.js";
import { type LoggedDenial, type LogReading, originIn, timesText } from "../logs/reading.js";
import { accountOfPod, workloadOf } from "../pods.js";
import { sweep } from "../sweep.js";

interface Sighting extends LoggedDenial {
  account: ServiceAccountRef;
  /** Where it was seen, such as `the log of pod/web-1`. */
  place: string;
  /** Something is known to fail with it, where a log alone may only show a probe for an optional feature. */
  hurts: boolean;
  workload?: Ref;
  origin?: Origin;
}

/** An owner reference that blocks deletion needs this right, and its refusal names neither the user nor the rule. */
async function ownerDenials(inquiry: Inquiry, pod: KubeObject, { symptoms }: LogReading): Promise<LoggedDenial[]> {
  const denials: LoggedDenial[] = [];
  for (const { names, count, line, text } of symptoms.filter(({ kind }) => kind === "owner-finalizers")) {
    const kinds = await inquiry.cluster.kinds();
    const owner = (kinds instanceof ReadError ? [] : kinds).find(
      ({ apiVersion, kind }) => kind === names.kind && groupOf(apiVersion) === names.group,
    );
    if (!owner?.plural) {
      inquiry.leaveOpen(fullNameOf(pod), `its log shows that ${text}, but not which resource that is`);
      continue;
    }
    const permission = { verb: "update", group: groupOf(owner.apiVersion), resource: `${owner.plural}/finalizers` };
    const { user } = identityOf(accountOfPod(pod));
    const namespace = owner.namespaced ? (names.namespace ?? pod.metadata.namespace) : undefined;
    denials.push({ user, permission, namespace, count, line, lastLine: line, hasCeased: false });
  }
  return denials;
}

async function inLog(inquiry: Inquiry, { pod, container, previous }: LogToRead): Promise<Sighting[]> {
  const log = await inquiry.log(pod, container, previous);
  if (!log) return [];
  const account = accountOfPod(pod);
  // A pod may log others' refusals, and its word alone is no reason to grant them anything.
  const own = log.denials.filter(({ user }) => user === identityOf(account).user);
  return [...own, ...(await ownerDenials(inquiry, pod, log))].map((denial) => ({
    ...denial,
    account,
    place: `the log of ${nameOf(pod)}, container ${container}`,
    hurts: !isReady(pod),
    workload: workloadOf(pod),
    origin: originIn(log, denial.line),
  }));
}

function inMessage(message: string, place: string): Sighting[] {
  return denialsIn(message).flatMap((denial) => {
    const account = accountOf(denial.user);
    return account ? [{ ...denial, account, place, hurts: true, hasCeased: false }] : [];
  });
}

async function sightingsIn(inquiry: Inquiry): Promise<Sighting[]> {
  const [logs, objects, events] = await Promise.all([
    logsToRead(inquiry).then((chosen) => Promise.all(chosen.map((log) => inLog(inquiry, log)))),
    sweep(inquiry),
    inquiry.warnings(),
  ]);
  const inConditions = objects.flatMap((object) =>
    conditionsOf(object).flatMap(({ type, message }) =>
      inMessage(message, `the condition ${type} of ${fullNameOf(object)}`),
    ),
  );
  const inEvents = events.flatMap((event) => {
    const [kind = "", name] = ["kind", "name"].map((field) => stringAt(event, "involvedObject", field));
    return inMessage(stringAt(event, "message") ?? "", `an event of ${kind.toLowerCase()}/${name}`);
  });
  return [...logs.flat(), ...inConditions, ...inEvents];
}

/** A refusal that was mended stays in the log, so only what the server still refuses counts. */
async function stillRefused(inquiry: Inquiry, same: Refusals<Sighting>): Promise<(Sighting & { isSure: boolean })[]> {
  const [{ account, permission, namespace, objectName }] = same;
  // A rule for some names never allows a create, though its refusal may name the object.
  const isNamed = !("url" in permission) && (permission.verb !== "create" || permission.resource.includes("/"));
  const asked = isNamed ? { ...permission, name: objectName } : permission;
  const answer = await inquiry.cluster.accountMay(account, { permission: asked, namespace });
  const may = inquiry.heard(`whether ${nameOf({ ...SERVICE_ACCOUNT, ...account })} still ${refusalText(same)}`, answer);
  if (may === true) return [];
  return same
    .filter(({ hasCeased }) => may === false || !hasCeased)
    .map((each) => ({ ...each, isSure: may === false }));
}

function severityOf(sightings: Refusals<Sighting>, isInDoubt: boolean): Severity {
  const [{ permission }] = sightings;
  const losesOnlyEvents = "resource" in permission && permission.resource === "events" && permission.verb !== "list";
  const isFailing = sightings.some(({ hurts, count, hasCeased }) => hurts || (count > 1 && !hasCeased));
  return isFailing && !losesOnlyEvents && !isInDoubt ? "error" : "warning";
}

function troubleOf(inquiry: Inquiry, sightings: Refusals<Sighting & { isSure: boolean }>): Trouble {
  const [{ account, workload, origin }] = sightings;
  const accountRef = { ...SERVICE_ACCOUNT, ...account };
  const isSure = sightings.every((sighting) => sighting.isSure);
  const places = [...groupBy(sightings, ({ place }) => place)].map(
    ([place, there]) => `refused ${timesText(there.reduce((sum, { count }) => sum + count, 0))} in ${place}`,
  );
  const witness = inquiry.cluster.isLive ? "an access review confirms" : "the roles in the dump confirm";
  return {
    rule: "permission-missing",
    severity: severityOf(sightings, !isSure && inquiry.cluster.isLive),
    object: workload ?? accountRef,
    cause: `${workload ? `its ${nameOf(accountRef)}` : "it"} ${refusalText(sightings)}`,
    evidence: [
      ...places.slice(0, 3),
      isSure ? `${witness} that it is still refused` : "it may have been granted since",
    ],
    remedy: grantAdvice(sightings, inquiry.commands),
    origin,
  };
}

export const permissionMissing: Diagnosis = async (inquiry) => {
  const distinct = [...groupBy(await sightingsIn(inquiry), denialKey).values()];
  const refused = (await Promise.all(distinct.map((same) => stillRefused(inquiry, same)))).flat();
  return [...groupBy(refused, ruleKey).values()].map((sightings) => troubleOf(inquiry, sightings));
};
