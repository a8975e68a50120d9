import { posix } from "node:path";
import { type FieldPath, isJsonObject, type JsonObject, stringAt, stringsAt } from "../../../core/primitives/json.js";
import { Unreadable } from "../budget.js";
import { expand } from "../jinja/template.js";
import { textOf } from "../partial-value.js";
import type { Reading } from "../reading.js";
import { strongest, type Uncertainty } from "../uncertainty.js";
import { contextOf, type Frame, listOf, type Play, withUncertainty } from "./frame.js";
import { toleranceOf, uncertaintyOfConditions } from "./task.js";
import { inventoryIn, variablesIn } from "./variable-files.js";
import { initialVariables, layered } from "./variables.js";
import {
  conditionally,
  declaring,
  entering,
  exposeRole,
  forEachEntry,
  walkHandlers,
  walkRole,
  walkRoleList,
  walkTasks,
} from "./walk.js";

const ON_DELETION: Uncertainty = { kind: "lifecycle", text: "when a custom resource is deleted" };

function newPlay(folder: string, collections: string[] = []): Play {
  return { folder, collections, notified: new Map(), handlers: [] };
}

function runHandlers({ play, reading, site }: Frame): void {
  for (const walk of play.handlers.splice(0)) reading.list.attempt(site, walk);
}

function loadVariables(entry: JsonObject, frame: Frame): void {
  const { list } = frame.reading;
  const { declared } = frame.variables;
  for (const name of listOf(entry.vars_files)) {
    list.attempt(frame.site, () => {
      for (const [key, value] of variablesIn(frame, expand(name, contextOf(frame)), declared)) declared.set(key, value);
    });
  }
  for (const role of listOf(entry.roles)) {
    const name = stringAt(role, "role") ?? stringAt(role, "name") ?? role;
    list.attempt(frame.site, () => exposeRole(frame, textOf(expand(name, contextOf(frame)))));
  }
}

/** The SDK's inventory holds localhost alone. */
function uncertaintyOfHosts({ hosts }: JsonObject, frame: Frame): Uncertainty | undefined {
  const pattern = listOf(expand(hosts, contextOf(frame)))
    .map(textOf)
    .join();
  if (hosts === undefined || /(?:^|[,:\s])(?:localhost|127\.0\.0\.1|all|\*)(?:$|[,:\s])/.test(pattern))
    return undefined;
  return { kind: "setting", text: "if its play has a host" };
}

function walkPlay(entry: JsonObject, outer: Frame, path: FieldPath): void {
  const folder = posix.dirname(outer.trail[0] ?? "");
  const inventory = layered(outer.variables.inventory, inventoryIn(outer, folder));
  const variables = { ...outer.variables, inventory, declared: new Map(outer.variables.declared), defaults: new Map() };
  const declared = declaring({ ...outer, variables, play: newPlay(folder, stringsAt(entry, "collections")) }, entry);
  const frame = withUncertainty(
    declared,
    strongest(
      toleranceOf(entry, declared),
      uncertaintyOfHosts(entry, declared),
      uncertaintyOfConditions({ tags: entry.tags }, declared),
    ),
  );
  const imported = entry.import_playbook ?? entry["ansible.builtin.import_playbook"] ?? entry.include;
  if (imported !== undefined) {
    const name = textOf(expand(imported, contextOf(frame)));
    return conditionally(frame, uncertaintyOfConditions(entry, frame), (inner) => walkPlaybook(inner, name));
  }
  loadVariables(entry, frame);
  walkTasks(frame, [...path, "pre_tasks"]);
  walkRoleList(frame, [...path, "roles"]);
  walkTasks(frame, [...path, "tasks"]);
  walkTasks(frame, [...path, "post_tasks"]);
  walkHandlers(frame, [...path, "handlers"]);
  runHandlers(frame);
}

function walkPlaybook(frame: Frame, name: string): void {
  const file = frame.reading.files.find([frame.play.folder], name);
  if (file === undefined) throw new Unreadable(`its playbook ${name} is not among the operator's files`);
  entering(frame, file, (inner) => forEachEntry(inner, [], "play", walkPlay));
}

function walkEntry(reading: Reading, entry: JsonObject, vars: unknown, uncertainty?: Uncertainty): void {
  const site = { ...reading.watch.site, uncertainty };
  const frame = { reading, site, play: newPlay("."), variables: initialVariables(reading, vars), trail: [], roles: [] };
  reading.list.attempt(site, () => {
    if (typeof entry.playbook === "string") return walkPlaybook(frame, entry.playbook);
    walkRole(frame, textOf(entry.role));
    runHandlers(frame);
  });
}

/** Follows what a watch runs to reconcile a custom resource, and to finalize one. */
export function addAnsibleNeeds(reading: Reading): void {
  const { entry } = reading.watch;
  walkEntry(reading, entry, undefined);
  const { finalizer } = entry;
  if (!isJsonObject(finalizer)) return;
  walkEntry(reading, finalizer.role || finalizer.playbook ? finalizer : entry, finalizer.vars, ON_DELETION);
}
