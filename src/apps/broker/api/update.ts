import { type JsonObject, jsonEqual, valueAt } from "../../../core/primitives/json.js";
import { type Plan, planOf, type Service } from "../services/service.js";
import type { Attributes } from "../state/records.js";
import { malformed, Refusal } from "./answers.js";
import { type Call, optionalMap, optionalText, planIn, settingsFrom } from "./call.js";
import { MAX_BODY_BYTES } from "./reading.js";

/** What a PATCH asks for. What it leaves out stays as it is. */
export interface Change {
  plan?: Plan;
  parameters: JsonObject;
  context?: JsonObject;
}

const HOPELESS = { instance_usable: true, update_repeatable: false };

export function updateIn({ body }: Call, service: Service): Change {
  const planId = optionalText(body, "plan_id");
  return {
    plan: planId === undefined ? undefined : planIn(service, planId),
    parameters: optionalMap(body, "parameters") ?? {},
    context: optionalMap(body, "context"),
  };
}

function only(map: JsonObject, keeps: (name: string, value: unknown) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(map).filter(([name, value]) => keeps(name, value)));
}

/** Parameters that only the old plan knows are left behind. */
function merged(earlier: JsonObject, { plan, parameters }: Change): JsonObject {
  return { ...only(earlier, (name) => plan?.create.allows(name) ?? true), ...parameters };
}

/** Whether the change leads from `present` to just what the running update does. */
export function isRepeatOf(present: Attributes, wanted: Attributes, change: Change): boolean {
  return (
    (change.plan?.id ?? present.planId) === wanted.planId &&
    jsonEqual(merged(present.parameters, change), wanted.parameters) &&
    jsonEqual({ ...present.context, ...change.context }, wanted.context)
  );
}

export function attributesAfter(present: Attributes, change: Change, service: Service, plan: Plan): Attributes {
  const former = planOf(service, present.planId);
  const changesPlan = plan.id !== present.planId;
  if (changesPlan && former && !former.successors.includes(plan.id))
    throw new Refusal(422, `An instance cannot move from the plan ${former.name} to ${plan.name}.`, HOPELESS);
  const context = { ...present.context, ...change.context };
  const [before, after] = [present.context, context].map((each) => optionalText(each, "namespace"));
  if (before && before !== after) throw new Refusal(422, "An instance cannot move to another namespace.", HOPELESS);
  if (plan.update && Object.keys(change.parameters).length > 0) {
    const { update } = plan;
    // Kubernetes sends every parameter each time, and a new plan's own are set for the first time.
    const isSubject = (name: string, value: unknown): boolean =>
      update.declares(name) ||
      !(jsonEqual(value, valueAt(present.settings, name)) || (changesPlan && former?.create.declares(name) === false));
    settingsFrom(update, only(change.parameters, isSubject));
  }
  const parameters = merged(present.parameters, change);
  const settings = settingsFrom(plan.create, changesPlan ? parameters : merged(present.settings, change));
  if (Buffer.byteLength(JSON.stringify([parameters, context])) > MAX_BODY_BYTES)
    throw malformed("Together with those that the instance has, the parameters and the context are too large.");
  return {
    planId: plan.id,
    planName: plan.name,
    parameters,
    settings,
    context,
    maintenanceVersion: plan.maintenanceVersion,
  };
}
