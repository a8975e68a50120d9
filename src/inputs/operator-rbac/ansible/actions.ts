import { type JsonObject, valueAt } from "../../../core/primitives/json.js";
import { Unreadable } from "../budget.js";
import { expand } from "../jinja/template.js";
import { holeIn, isMap, knownText, SETTING, textOf } from "../partial-value.js";
import { strongest } from "../uncertainty.js";
import { contextOf, type Frame, fileAt, listOf, templateAt } from "./frame.js";
import { addModuleNeeds, callsUnseen, isKubernetesModule } from "./modules.js";
import type { Action } from "./task.js";
import { forgetVariablesUnder, variablesIn } from "./variable-files.js";
import { OMIT, Settled, UNKNOWN_NAME } from "./variables.js";

const IDENTITY_VARIABLE = /^(?:KUBECONFIG|K8S_AUTH_(?:KUBECONFIG|HOST|API_KEY|USERNAME|CERT_FILE|IMPERSONATE_USER))$/;

export function filledIn(args: JsonObject, frame: Frame): JsonObject {
  const context = contextOf(frame);
  const entries = Object.entries(args).map(([key, value]) => [key, expand(value, context)] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== OMIT));
}

function manifestOf(args: JsonObject, frame: Frame): unknown {
  if (args.src) return fileAt(frame, args.src);
  if (!args.template) return args.definition ?? args.resource_definition ?? args.inline;
  return listOf(args.template).map((entry) => {
    if (!isMap(entry)) return templateAt(frame, entry, contextOf(frame));
    if (Object.keys(entry).some((key) => key.endsWith("_string")))
      throw new Unreadable("its template has delimiters of its own");
    return templateAt(frame, entry.path, contextOf(frame));
  });
}

function defaultsFor(module: string, { moduleDefaults = {} }: Frame): JsonObject {
  const applying = Object.entries(moduleDefaults).filter(
    ([key]) => key.split(".").at(-1) === module || /^group\/.*k8s$/.test(key),
  );
  return Object.fromEntries(applying.flatMap(([, values]) => (isMap(values) ? Object.entries(values) : [])));
}

function mayChangeIdentity(frame: Frame): boolean {
  return (frame.environments ?? [])
    .flatMap((written) => expand(written, contextOf(frame)))
    .some(
      (environment) => !isMap(environment) || Object.keys(environment).some((name) => IDENTITY_VARIABLE.test(name)),
    );
}

function callKubernetes({ module, args: written }: Action, frame: Frame): void {
  const { reading, site } = frame;
  const args = filledIn({ ...defaultsFor(module, frame), ...written }, frame);
  // The arguments may be one template that gives them all.
  if (isMap(args._raw)) Object.assign(args, args._raw);
  else if (holeIn(args._raw)) throw new Unreadable("its arguments are known only at run time");
  if (mayChangeIdentity(frame)) args.kubeconfig = SETTING;
  const manifest = module === "k8s_cp" ? undefined : manifestOf(args, frame);
  const stateVaries = typeof written.state === "string" && /\{[{%]/.test(written.state);
  addModuleNeeds(module, { reading, site, args, manifest, stateVaries });
}

function includeVariables(args: JsonObject, frame: Frame): void {
  const { facts } = frame.variables;
  const name = knownText(args.name);
  if (name) facts.set(name, new Settled(SETTING));
  if (args.dir) return name ? undefined : forgetVariablesUnder(frame, args.dir);
  const values = variablesIn(frame, args.file ?? args._raw, name ? new Map<string, unknown>() : facts);
  if (name) facts.set(name, Object.fromEntries(values));
  else for (const [key, value] of values) facts.set(key, value);
}

function setFacts(args: JsonObject, frame: Frame): void {
  for (const [key, value] of Object.entries(args)) {
    const name = key === "_raw" ? undefined : knownText(expand(key, contextOf(frame)));
    frame.variables.facts.set(name ?? UNKNOWN_NAME, new Settled(value));
  }
}

function endPlay({ play, site }: Frame): void {
  if (site.uncertainty?.avoided) return;
  const text = `unless ${site.reason} ends the play`;
  play.ended = strongest(play.ended, {
    kind: site.uncertainty?.kind === "state" || site.uncertainty?.kind === "lifecycle" ? "state" : "setting",
    text,
  });
}

/** Takes in a task that includes no others. */
export function perform(action: Action, frame: Frame): void {
  const { module } = action;
  if (isKubernetesModule(module)) return callKubernetes(action, frame);
  let args: JsonObject = Object.fromEntries(Object.keys(action.args).map((key) => [key, SETTING]));
  // Any task's arguments may look objects up. A fact that cannot be worked out must not keep its earlier value.
  frame.reading.list.attempt(frame.site, () => (args = filledIn(action.args, frame)));
  if (module === "set_fact") setFacts(args, frame);
  else if (module === "include_vars") includeVariables(args, frame);
  else if (module === "meta" && /^end_(?:play|host|role|batch)$/.test(textOf(valueAt(args, "_raw")))) endPlay(frame);
  else if (callsUnseen(module, args))
    throw new Unreadable(`what its ${module} module asks of the cluster is known only at run time`);
}
