import { type FieldPath, isList, type JsonObject, listAt, stringAt, valueAt } from "../../../core/primitives/json.js";
import { Unreadable } from "../budget.js";
import { expand } from "../jinja/template.js";
import { isMap, knownText, SETTING, STATE, textOf } from "../partial-value.js";
import { oneLine, strongest, type Uncertainty, weightOf } from "../uncertainty.js";
import { filledIn, perform } from "./actions.js";
import { contextOf, type Frame, listOf, locate, withUncertainty } from "./frame.js";
import { locateRole, sectionOf } from "./roles.js";
import { type Action, actionOf, loopKeyOf, loopOf, toleranceOf, uncertaintyOfConditions } from "./task.js";
import { layered, Settled, withUncertainFacts } from "./variables.js";

const IN_RESCUE: Uncertainty = { kind: "lifecycle", text: "if an earlier task fails" };
const IF_NOTIFIED: Uncertainty = { kind: "state", text: "if a task that notifies it changes something" };
const STEPS_A_TASK = 200;
const TASK_INCLUDES = new Set(["include", "include_tasks", "import_tasks"]);
const ROLE_INCLUDES = new Set(["include_role", "import_role"]);

type Visit = (entry: JsonObject, frame: Frame, path: FieldPath) => void;

/** Visits the maps of a list in the frame's file, each at its own line. One that cannot be read stops no other. */
export function forEachEntry(frame: Frame, path: FieldPath, noun: string, visit: Visit): void {
  const { files, list, budget } = frame.reading;
  const file = frame.trail[0] ?? "";
  const document = files.yaml(file);
  const entries = valueAt(document?.value, ...path);
  if (!document || entries == null) return;
  if (!isList(entries)) throw new Unreadable(`${files.nameOf(file)} has no list of ${noun}s where one is expected`);
  for (const [index, written] of entries.entries()) {
    if (budget.spent) return;
    const entry = noun === "role" && typeof written === "string" ? { role: written } : written;
    const name = stringAt(entry, "name") ?? stringAt(entry, "role");
    const site = {
      reason: name ? `${noun} "${oneLine(name)}"` : `an unnamed ${noun}`,
      origin: { file: files.nameOf(file), line: document.lineOf([...path, index]) },
      uncertainty: strongest(frame.site.uncertainty, frame.play.ended),
    };
    list.attempt(site, () => {
      if (!isMap(entry)) throw new Unreadable("it is not a map");
      budget.nested(() => visit(entry, { ...frame, site }, [...path, index]));
    });
  }
}

/** Walks on under a condition, keeping what is set there from being taken for certain afterwards. */
export function conditionally(frame: Frame, uncertainty: Uncertainty | undefined, walk: (frame: Frame) => void): void {
  if (uncertainty) frame.reading.budget.spend(frame.variables.facts.size / 8);
  withUncertainFacts(frame.variables, uncertainty, (variables) =>
    walk({ ...withUncertainty(frame, uncertainty), variables }),
  );
}

/** Takes in the `vars`, `module_defaults` and `environment` of a play, a block or a task. */
export function declaring(frame: Frame, entry: JsonObject): Frame {
  const variables = { ...frame.variables, declared: layered(frame.variables.declared, entry.vars) };
  const moduleDefaults = Object.fromEntries(layered(new Map(), [frame.moduleDefaults, entry.module_defaults].flat()));
  const environments = [...(frame.environments ?? []), ...listOf(entry.environment)];
  return { ...frame, variables, moduleDefaults, environments };
}

function withParameters(frame: Frame, values: unknown): Frame {
  return { ...frame, variables: { ...frame.variables, parameters: layered(frame.variables.parameters, values) } };
}

/** A file that includes itself, to retry or to recurse, shows nothing new the second time. */
export function entering(frame: Frame, file: string, walk: (frame: Frame) => void): void {
  if (frame.trail.filter((earlier) => earlier === file).length < 2) walk({ ...frame, trail: [file, ...frame.trail] });
}

export function walkTasks(frame: Frame, path: FieldPath = []): void {
  forEachEntry(frame, path, "task", walkTask);
}

export function walkHandlers(frame: Frame, path: FieldPath = []): void {
  forEachEntry(frame, path, "handler", (handler, at, place) => {
    const topics = [handler.name, ...listOf(handler.listen)].map(textOf).filter((topic) => at.play.notified.has(topic));
    for (const topic of topics)
      walkTask(handler, withUncertainty(at, strongest(IF_NOTIFIED, at.play.notified.get(topic))), place);
  });
}

function valuesOf(frame: Frame, role: string, section: string, name?: string): unknown[] {
  return sectionOf(frame, role, section, name).map((file) => frame.reading.files.yaml(file)?.value);
}

/** The variables of a play's roles, and of their dependencies, are there before its first task. */
export function exposeRole(frame: Frame, name: string, seen = new Set<string>()): void {
  const role = locateRole(frame, name);
  if (seen.has(role)) return;
  seen.add(role);
  const inner = { ...frame, roles: [role, ...frame.roles] };
  for (const dependency of listAt(valuesOf(frame, role, "meta")[0], "dependencies")) {
    const other = knownText(stringAt(dependency, "role") ?? stringAt(dependency, "name") ?? dependency);
    if (other && !other.includes("{{")) frame.reading.list.attempt(frame.site, () => exposeRole(inner, other, seen));
  }
  const { defaults, declared } = frame.variables;
  for (const [key, value] of layered(new Map(), valuesOf(frame, role, "defaults"))) defaults.set(key, value);
  for (const [key, value] of layered(new Map(), valuesOf(frame, role, "vars"))) declared.set(key, value);
}

function seeingRole(frame: Frame, name: string): Frame {
  const { defaults, declared } = frame.variables;
  const seeing = {
    ...frame,
    variables: { ...frame.variables, defaults: new Map(defaults), declared: new Map(declared) },
  };
  exposeRole(seeing, name);
  return seeing;
}

/** `from` holds `tasks_from` and its kin. */
export function walkRole(outer: Frame, name: string, from: JsonObject = {}): void {
  const role = locateRole(outer, name);
  if (outer.roles.filter((earlier) => earlier === role).length > 1) return;
  const chosen = (section: string): string => textOf(from[`${section}_from`] ?? "main");
  const own = seeingRole(outer, name).variables;
  const variables = {
    ...own,
    defaults: layered(own.defaults, valuesOf(outer, role, "defaults", chosen("defaults"))),
    declared: layered(own.declared, valuesOf(outer, role, "vars", chosen("vars"))),
  };
  const frame = { ...outer, variables, roles: [role, ...outer.roles] };
  for (const file of sectionOf(frame, role, "meta"))
    entering(frame, file, (meta) => walkRoleList(meta, ["dependencies"]));
  const tasks = sectionOf(frame, role, "tasks", chosen("tasks"));
  if (tasks.length === 0 && from.tasks_from) throw new Unreadable(`its role has no tasks called ${chosen("tasks")}`);
  for (const file of tasks) entering(frame, file, walkTasks);
  for (const file of sectionOf(frame, role, "handlers"))
    frame.play.handlers.push(() => entering(frame, file, walkHandlers));
}

/** A play's `roles`, or a role's `dependencies`. */
export function walkRoleList(frame: Frame, path: FieldPath): void {
  forEachEntry(frame, path, "role", (entry, at) => {
    const { role, name, when, vars, tags, ...parameters } = entry;
    const given = withParameters(at, [parameters, vars].flat());
    const target = textOf(expand(role ?? name, contextOf(given)));
    // The condition is put on each of the role's tasks, so it sees the role's own defaults.
    const seen = seeingRole(given, target);
    conditionally(
      withUncertainty(given, toleranceOf(entry, given)),
      uncertaintyOfConditions({ when, tags }, seen),
      (inner) => walkRole(inner, target),
    );
  });
}

function walkAction(task: JsonObject, action: Action, frame: Frame): void {
  const { module } = action;
  if (!TASK_INCLUDES.has(module) && !ROLE_INCLUDES.has(module)) return perform(action, frame);
  const args = filledIn(action.args, frame);
  const given = withParameters(frame, task.vars);
  const applied = isMap(action.args.apply) ? action.args.apply : {};
  const inner = withUncertainty(
    declaring(given, applied),
    strongest(toleranceOf(applied, given), uncertaintyOfConditions(applied, given)),
  );
  if (TASK_INCLUDES.has(module)) return entering(inner, locate(frame, "tasks", args.file ?? args._raw), walkTasks);
  const name = textOf(args.name ?? args.role);
  if (module === "import_role" || args.public === true) exposeRole(frame, name);
  walkRole(inner, name, args);
}

function notify(task: JsonObject, { play, site }: Frame): void {
  for (const topic of listOf(task.notify).map(textOf)) {
    if (!play.notified.has(topic) || weightOf(site.uncertainty) < weightOf(play.notified.get(topic)))
      play.notified.set(topic, site.uncertainty);
  }
}

function walkBlock(task: JsonObject, frame: Frame, path: FieldPath): void {
  conditionally(frame, uncertaintyOfConditions(task, frame), (inner) => {
    const ignoring = withUncertainty(inner, toleranceOf({ ignore_errors: task.ignore_errors }, inner));
    walkTasks(withUncertainty(inner, toleranceOf(task, inner)), [...path, "block"]);
    if (task.rescue) conditionally(ignoring, IN_RESCUE, (rescue) => walkTasks(rescue, [...path, "rescue"]));
    walkTasks(ignoring, [...path, "always"]);
    notify(task, inner);
  });
}

function walkTask(task: JsonObject, outer: Frame, path: FieldPath): void {
  const declared = declaring(outer, task);
  if ("block" in task) return walkBlock(task, declared, path);
  const action = actionOf(task);
  if (!action) throw new Unreadable("it names no module");
  const frame = withUncertainty(declared, toleranceOf(task, declared));
  const itemName = stringAt(task, "loop_control", "loop_var") ?? "item";
  // A lookup in the loop runs only if the condition lets the task run.
  const beforeLoop = (): Frame =>
    withUncertainty(frame, uncertaintyOfConditions(task, withParameters(frame, { [itemName]: STATE })));
  const loop = loopKeyOf(task) === undefined ? undefined : loopOf(task, beforeLoop());
  let result = SETTING;
  for (const item of loop?.items ?? [undefined]) {
    frame.reading.budget.spend(STEPS_A_TASK);
    const turn = loop ? withParameters(frame, { [itemName]: new Settled(item) }) : frame;
    conditionally(turn, strongest(loop?.uncertainty, uncertaintyOfConditions(task, turn)), (inner) => {
      // Which APIs a cluster has is its owner's choice, as in the `cluster_info` lookup.
      if (inner.site.uncertainty?.kind !== "setting" && action.module !== "k8s_cluster_info") result = STATE;
      notify(task, inner);
      frame.reading.list.attempt(inner.site, () => walkAction(task, action, inner));
    });
  }
  if (typeof task.register === "string") frame.variables.facts.set(task.register, new Settled(result));
}
