// The specification's table of answers, for one instance and its bindings. It knows nothing of the broker's code.

export interface Call {
  verb: "provision" | "update" | "fetch" | "deprovision" | "bind" | "fetch-binding" | "unbind" | "poll";
  binding: string;
  /** Stands for the parameters. For a poll it is the operation. */
  value: string;
}

/** `code` is a status, with the error or the polled state after it. */
export interface Answer {
  code: string;
  operation?: string;
  value?: string;
}

interface Thing {
  phase: "making" | "ready" | "updating" | "going";
  value: string;
  wanted?: string;
  operation?: string;
}

export interface State {
  instance?: Thing;
  bindings: Record<string, Thing | undefined>;
  /** How the instance's operations stand. */
  operations: Record<string, string>;
}

export const NOTHING: State = { bindings: {}, operations: {} };
const BUSY = "422 ConcurrencyError";

/** For each answer that is allowed, the state after it. */
type Outcomes = Record<string, State | false | undefined>;

function begin(state: State, instance: Thing, { operation }: Answer): State | false {
  if (!operation || operation in state.operations) return false;
  const running = state.instance?.phase !== "ready" && state.instance?.operation;
  const operations = { ...state.operations, ...(running && { [running]: "failed" }), [operation]: "in progress" };
  return { ...state, instance: { ...instance, operation }, operations };
}

function repeat(state: State, thing: Thing, answer: Answer): Outcomes {
  return { 202: answer.operation === thing.operation && state };
}

function onInstance(state: State, { verb, value }: Call, answer: Answer): Outcomes {
  const { instance } = state;
  if (!instance) {
    if (verb === "provision") return { 202: begin(state, { phase: "making", value }, answer) };
    return verb === "deprovision" ? { 410: state } : { 404: state };
  }
  const { phase } = instance;
  if (verb === "deprovision")
    return phase === "going"
      ? repeat(state, instance, answer)
      : { 202: begin(state, { ...instance, phase: "going" }, answer) };
  if (phase === "going") return { [BUSY]: state };
  if (verb === "fetch")
    return {
      making: { 404: state },
      updating: { [BUSY]: state },
      ready: { 200: answer.value === instance.value && state },
    }[phase];
  if (verb === "provision") {
    if (value !== instance.value) return { 409: state };
    return { making: repeat(state, instance, answer), updating: { [BUSY]: state }, ready: { 200: state } }[phase];
  }
  if (phase === "ready") return { 202: begin(state, { ...instance, phase: "updating", wanted: value }, answer) };
  return phase === "updating" && instance.wanted === value ? repeat(state, instance, answer) : { [BUSY]: state };
}

function withBinding(state: State, id: string, binding: Thing | undefined): State {
  return { ...state, bindings: { ...state.bindings, [id]: binding } };
}

function onBinding(state: State, { verb, binding: id, value }: Call, answer: Answer): Outcomes {
  const [instance, binding, { operation }] = [state.instance, state.bindings[id], answer];
  if (verb === "fetch-binding")
    return binding?.phase === "ready" && instance?.phase !== "going"
      ? { 200: answer.value === binding.value && state }
      : { 404: state };
  if (verb === "unbind") {
    if (!binding) return { 410: state };
    if (binding.phase === "going") return repeat(state, binding, answer);
    return {
      200: withBinding(state, id, undefined),
      202: withBinding(state, id, { ...binding, phase: "going", operation }),
    };
  }
  if (!instance) return { 404: state };
  if (instance.phase !== "ready" || binding?.phase === "going") return { [BUSY]: state };
  if (!binding)
    return {
      201: withBinding(state, id, { phase: "ready", value }),
      202: withBinding(state, id, { phase: "making", value, operation }),
    };
  if (binding.value !== value) return { 409: state };
  return binding.phase === "ready" ? { 200: state } : repeat(state, binding, answer);
}

function outcomesOf(state: State, call: Call, answer: Answer): Outcomes {
  if (call.verb !== "poll") return (call.verb.includes("bind") ? onBinding : onInstance)(state, call, answer);
  const known = state.operations[call.value];
  if (known) return { [`200 ${known}`]: state };
  return call.value.startsWith("deprovision") ? { 410: state } : { [state.instance ? 400 : 404]: state };
}

/** What may happen with no call: any operation may end. */
function successors(state: State): State[] {
  const { instance, bindings, operations } = state;
  const next = Object.entries(bindings).flatMap(([id, binding]) => {
    if (binding?.phase === "going" || (binding && instance?.phase === "going"))
      return withBinding(state, id, undefined);
    return binding?.phase === "making" ? withBinding(state, id, { phase: "ready", value: binding.value }) : [];
  });
  if (instance?.phase === "going") return next.length > 0 ? next : [NOTHING];
  if (!instance || instance.phase === "ready") return next;
  const ready: Thing = { phase: "ready", value: instance.wanted ?? instance.value };
  return [...next, { bindings, instance: ready, operations: { ...operations, [instance.operation!]: "succeeded" } }];
}

/** The states in which some order of these concurrent calls can end. None means that the answers break the table. */
export function explain(states: readonly State[], exchanges: readonly (readonly [Call, Answer])[]): State[] {
  const [seen, ends] = [new Set<string>(), [] as State[]];
  const visit = (state: State, left: readonly number[]) => {
    const key = JSON.stringify([
      state.instance,
      Object.entries(state.bindings)
        .filter(([, binding]) => binding)
        .sort(([a], [b]) => a.localeCompare(b)),
      state.operations,
      left,
    ]);
    if (seen.size === seen.add(key).size) return;
    if (left.length === 0) return void ends.push(state);
    for (const next of successors(state)) visit(next, left);
    for (const index of left) {
      const [call, answer] = exchanges[index]!;
      const after = outcomesOf(state, call, answer)[answer.code];
      if (after)
        visit(
          after,
          left.filter((other) => other !== index),
        );
    }
  };
  for (const state of states) visit(state, [...exchanges.keys()]);
  return ends;
}
