import { isReady } from "../../health/pod.js";
import { conditionsOf } from "../../k8s/conditions.js";
import { SERVICE_ACCOUNT } from "../../k8s/kinds.js";
import { fullNameOf, groupOf, type KubeObject, nameOf, type Ref } from "../../k8s/object.js";
import { identityOf, type ServiceAccountRef } from "../../k8s/rbac.js";
import { accountOf } from "../../k8s/workload.js";
import { groupBy, type Origin } from "../../primitives/index.js";
import { stringAt } from "../../primitives/json.js";
import type { Severity } from "../../release/finding.js";
import type { DoctorContext } from "../context.js";
import type { Diagnosis, Problem } from "../diagnosis.js";
import { grantAdvice, type Refusals, refusalText, ruleKey } from "../grant-advice.js";
import { type LogToRead, logsToRead } from "../logs/choice.js";
import { accountOfUser, denialKey, denialsIn } from "../logs/denials.js";
import { type LoggedDenial, type LogReading, originIn, timesText } from "../logs/reading.js";
import { workloadOf } from "../pods.js";
import { sweep } from "../sweep.js";

interface Observation extends LoggedDenial {
  account: ServiceAccountRef;
  /** Where it was seen, such as `the log of pod/web-1`. */
  place: string;
  /** Something is known to fail with it, where a log alone may only show a probe for an optional feature. */
  hurts: boolean;
  workload?: Ref;
  origin?: Origin;
}

/** An owner reference that blocks deletion needs this right, and its refusal names neither the user nor the rule. */
async function ownerDenials(
  context: DoctorContext,
  pod: KubeObject,
  { symptoms }: LogReading,
): Promise<LoggedDenial[]> {
  const denials: LoggedDenial[] = [];
  for (const { names, count, line, text } of symptoms.filter(({ kind }) => kind === "owner-finalizers")) {
    const owner = context.cluster
      .kinds()
      .find(({ apiVersion, kind }) => kind === names.kind && groupOf(apiVersion) === names.group);
    if (!owner?.plural) {
      context.leaveOpen(fullNameOf(pod), `its log shows that ${text}, but not which resource that is`);
      continue;
    }
    const permission = { verb: "update", group: groupOf(owner.apiVersion), resource: `${owner.plural}/finalizers` };
    const { user } = identityOf(accountOf(pod));
    const namespace = owner.namespaced ? (names.namespace ?? pod.metadata.namespace) : undefined;
    denials.push({ user, permission, namespace, count, line, lastLine: line, hasCeased: false });
  }
  return denials;
}

async function inLog(context: DoctorContext, { pod, container, previous }: LogToRead): Promise<Observation[]> {
  const log = await context.log(pod, container, previous);
  if (!log) return [];
  const account = accountOf(pod);
  // A pod may log others' refusals, and its word alone is no reason to grant them anything.
  const own = log.denials.filter(({ user }) => user === identityOf(account).user);
  return [...own, ...(await ownerDenials(context, pod, log))].map((denial) => ({
    ...denial,
    account,
    place: `the log of ${nameOf(pod)}, container ${container}`,
    hurts: !isReady(pod),
    workload: workloadOf(pod),
    origin: originIn(log, denial.line),
  }));
}

function inMessage(message: string, place: string): Observation[] {
  return denialsIn(message).flatMap((denial) => {
    const account = accountOfUser(denial.user);
    return account ? [{ ...denial, account, place, hurts: true, hasCeased: false }] : [];
  });
}

async function observationsIn(context: DoctorContext): Promise<Observation[]> {
  const [logs, objects, events] = await Promise.all([
    logsToRead(context).then((chosen) => Promise.all(chosen.map((log) => inLog(context, log)))),
    sweep(context),
    context.warnings(),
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

/** A refusal that was fixed stays in the log, so only what the server still refuses counts. */
async function stillRefused(
  context: DoctorContext,
  same: Refusals<Observation>,
): Promise<(Observation & { isSure: boolean })[]> {
  const [{ account, permission, namespace, objectName }] = same;
  // A rule for some names never allows a create, though its refusal may name the object.
  const isNamed = !("url" in permission) && (permission.verb !== "create" || permission.resource.includes("/"));
  const asked = isNamed ? { ...permission, name: objectName } : permission;
  const answer = await context.cluster.accountMay(account, { permission: asked, namespace });
  const may = context.received(
    `whether ${nameOf({ ...SERVICE_ACCOUNT, ...account })} still ${refusalText(same)}`,
    answer,
  );
  if (may === true) return [];
  return same
    .filter(({ hasCeased }) => may === false || !hasCeased)
    .map((each) => ({ ...each, isSure: may === false }));
}

function severityOf(observations: Refusals<Observation>, isUncertain: boolean): Severity {
  const [{ permission }] = observations;
  const losesOnlyEvents = "resource" in permission && permission.resource === "events" && permission.verb !== "list";
  const isFailing = observations.some(({ hurts, count, hasCeased }) => hurts || (count > 1 && !hasCeased));
  return isFailing && !losesOnlyEvents && !isUncertain ? "error" : "warning";
}

function problemOf(context: DoctorContext, observations: Refusals<Observation & { isSure: boolean }>): Problem {
  const [{ account, workload, origin }] = observations;
  const accountRef = { ...SERVICE_ACCOUNT, ...account };
  const isSure = observations.every((observation) => observation.isSure);
  const places = [...groupBy(observations, ({ place }) => place)].map(
    ([place, there]) => `refused ${timesText(there.reduce((sum, { count }) => sum + count, 0))} in ${place}`,
  );
  const witness = context.cluster.isLive ? "an access review confirms" : "the roles in the dump confirm";
  return {
    rule: "permission-missing",
    severity: severityOf(observations, !isSure && context.cluster.isLive),
    object: workload ?? accountRef,
    cause: `${workload ? `its ${nameOf(accountRef)}` : "it"} ${refusalText(observations)}`,
    evidence: [
      ...places.slice(0, 3),
      isSure ? `${witness} that it is still refused` : "it may have been granted since",
    ],
    remedy: grantAdvice(observations, context.commands),
    origin,
  };
}

export const permissionMissing: Diagnosis = async (context) => {
  const distinct = [...groupBy(await observationsIn(context), denialKey).values()];
  const refused = (await Promise.all(distinct.map((same) => stillRefused(context, same)))).flat();
  return [...groupBy(refused, ruleKey).values()].map((observations) => problemOf(context, observations));
};
