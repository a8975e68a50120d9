import { posix } from "node:path";
import { isList, type JsonObject } from "../../../core/primitives/json.js";
import { Unreadable } from "../budget.js";
import type { Context } from "../jinja/evaluate.js";
import { expand, renderTemplate } from "../jinja/template.js";
import type { Site } from "../need-list.js";
import { holeIn, isMap, Rendering, SETTING, STATE, textOf } from "../partial-value.js";
import type { Reading } from "../reading.js";
import { strongest, type Uncertainty } from "../uncertainty.js";
import { matcherOf } from "../wildcards.js";
import { addModuleNeeds } from "./modules.js";
import { type Variables, variableOf } from "./variables.js";

/** What the tasks of one play share. */
export interface Play {
  folder: string;
  collections: string[];
  /** Set once the play may have ended early. */
  ended?: Uncertainty;
  /** The handlers that were notified, each with the least uncertainty. */
  notified: Map<string, Uncertainty | undefined>;
  handlers: (() => void)[];
}

/** Where the walk through an operator's tasks stands. */
export interface Frame {
  reading: Reading;
  play: Play;
  variables: Variables;
  site: Site;
  /** The task files and playbooks that led here, the innermost first. */
  trail: readonly string[];
  /** The folders of the roles that led here, the innermost first. */
  roles: readonly string[];
  moduleDefaults?: JsonObject;
  /** The `environment` of the play, the blocks and the task, as written. */
  environments?: readonly unknown[];
}

export function withUncertainty(frame: Frame, uncertainty: Uncertainty | undefined): Frame {
  return { ...frame, site: { ...frame.site, uncertainty: strongest(uncertainty, frame.site.uncertainty) } };
}

/** Where Ansible looks for a file that a task names. `section` is the folder that a role keeps such files in. */
export function searchPath({ roles, trail, play }: Frame, section: string): string[] {
  const bases = [...roles, ...trail.map((file) => posix.dirname(file)), play.folder];
  return bases.flatMap((base) => [posix.join(base, section), base]);
}

export function locate(frame: Frame, section: string, written: unknown): string {
  const name = textOf(written);
  if (holeIn(name)) throw new Unreadable(`the name of its file, ${name}, is known only at run time`);
  const beside = section === "tasks" ? frame.trail.slice(0, 1).map((file) => posix.dirname(file)) : [];
  const path = frame.reading.files.find([...beside, ...searchPath(frame, section)], name);
  if (path === undefined) throw new Unreadable(`its file ${name} is not among the operator's files`);
  return path;
}

export function templateAt(frame: Frame, name: unknown, context: Context): Rendering {
  return renderTemplate(frame.reading.files.text(locate(frame, "templates", name)), context);
}

export function fileAt(frame: Frame, name: unknown): Rendering {
  return new Rendering([{ text: frame.reading.files.text(locate(frame, "files", name)) }]);
}

/** The files that a pattern with wildcards in its last part matches. */
export function glob(frame: Frame, section: string, pattern: string): string[] {
  const { files } = frame.reading;
  const matcher = matcherOf(posix.basename(pattern));
  for (const base of searchPath(frame, section)) {
    const folder = files.resolve(base, posix.dirname(pattern));
    const found = files
      .under(folder)
      .filter((path) => posix.dirname(path) === folder && matcher.test(posix.basename(path)));
    if (found.length > 0) return found;
  }
  return [];
}

function lookUp(frame: Frame, [plugin, ...written]: readonly unknown[], named: JsonObject, context: Context): unknown {
  const name = textOf(plugin).split(".").at(-1);
  // Ansible fills in a lookup's terms once more.
  const terms = written.flat().map((term) => expand(term, context));
  const tolerated: Uncertainty | undefined =
    named.errors && named.errors !== "strict"
      ? { kind: "tolerated", text: "though its errors are ignored" }
      : undefined;
  if (name === "k8s") {
    if (named.cluster_info) return SETTING;
    addModuleNeeds("k8s_info", {
      reading: frame.reading,
      site: withUncertainty(frame, strongest(context.uncertainty, tolerated)).site,
      args: named,
    });
    return STATE;
  }
  if (/^(?:pipe|password|random_\w+)$/.test(name ?? "")) return STATE;
  if (holeIn(terms)) return holeIn(terms);
  if (name === "fileglob")
    return terms
      .flatMap((term) => glob(frame, "files", textOf(term)))
      .map((path) => frame.reading.files.absolute(path));
  if (name === "vars") return terms.map((term) => context.variable(textOf(term), context) ?? named.default ?? SETTING);
  if (name !== "template" && name !== "file") return SETTING;
  // A file that is not there may be one that an earlier task writes.
  const folders = searchPath(frame, `${name}s`);
  if (!terms.every((term) => frame.reading.files.find(folders, textOf(term)))) return SETTING;
  const locals = new Map([
    ...(context.locals ?? []),
    ...Object.entries(isMap(named.template_vars) ? named.template_vars : {}),
  ]);
  return terms.map((term) => (name === "file" ? fileAt(frame, term) : templateAt(frame, term, { ...context, locals })));
}

export function contextOf(frame: Frame): Context {
  const { files, budget } = frame.reading;
  const folders = new Map([
    ["role_path", frame.roles[0]],
    ["playbook_dir", frame.play.folder],
  ]);
  return {
    budget,
    variable: (name, context) => {
      const folder = folders.get(name);
      return folder === undefined ? variableOf(name, frame.variables, context) : files.absolute(folder);
    },
    lookup: (terms, named, context) => lookUp(frame, terms, named, context),
  };
}

export function listOf(value: unknown): unknown[] {
  return isList(value) ? value : value == null ? [] : [value];
}
