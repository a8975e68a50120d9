import { isList, type JsonObject } from "../../../core/primitives/json.js";
import { conditionOf, under } from "../jinja/evaluate.js";
import { applyFilter, booleanOf } from "../jinja/filters.js";
import { expand } from "../jinja/template.js";
import { holeIn, isMap, Rendering, SETTING, textOf, uncertaintyOf } from "../partial-value.js";
import { strongest, type Uncertainty } from "../uncertainty.js";
import { contextOf, type Frame, listOf } from "./frame.js";

const KEYWORDS = new Set(
  (
    "any_errors_fatal args async become become_exe become_flags become_method become_user changed_when check_mode " +
    "collections connection debugger delay delegate_facts delegate_to diff environment failed_when ignore_errors " +
    "ignore_unreachable listen loop loop_control module_defaults name no_log notify poll port register remote_user " +
    "retries run_once static tags throttle timeout until vars when"
  ).split(" "),
);
const PAIR = /(?<=^|\s)(\w+)=((?:\{\{.*?\}\}|"[^"]*"|'[^']*'|\S)+)/gs;

export interface Action {
  /** Without its collection. */
  module: string;
  /** As written. Free text is under `_raw`. */
  args: JsonObject;
}

function argumentsOf(value: unknown): JsonObject {
  if (typeof value !== "string") return isMap(value) ? value : {};
  const pairs = [...value.matchAll(PAIR)].map(
    ([, key = "", text = ""]) => [key, text.replace(/^(["'])(.*)\1$/s, "$2")] as const,
  );
  const raw = value.replace(PAIR, "").trim();
  return { ...Object.fromEntries(pairs), ...(raw && { _raw: raw }) };
}

export function actionOf(task: JsonObject): Action | undefined {
  const key = Object.keys(task).find((name) => !KEYWORDS.has(name) && !name.startsWith("with_"));
  if (key === undefined) return undefined;
  let [module, args] = [key, argumentsOf(task[key])];
  if (key === "action" || key === "local_action") {
    const [, name = "", rest] = /^(\S*)\s*(.*)$/s.exec(textOf(args.module ?? args._raw ?? "")) ?? [];
    [module, args] = [name, { ...args, _raw: rest }];
  }
  return { module: module.split(".").at(-1) ?? module, args: { ...argumentsOf(task.args), ...args } };
}

const NEVER: Uncertainty = { kind: "setting", text: "if one of its tags is asked for", avoided: true };

/** The uncertainty that the `when` and the `tags` of a task, a block, a role or a play leave. */
export function uncertaintyOfConditions({ when, tags }: JsonObject, frame: Frame): Uncertainty | undefined {
  if (listOf(tags).some((tag) => /(?:^|,)\s*never\s*(?:,|$)/.test(textOf(tag)))) return NEVER;
  return listOf(when).reduce<Uncertainty | undefined>((uncertainty, condition) => {
    const context = under(contextOf(frame), uncertainty);
    const source = textOf(condition);
    const truth = source.includes("{{")
      ? conditionOf(textOf(expand(source, context)), context)
      : conditionOf(source, context);
    // Of equal uncertainties the later says more, since the earlier often only guard it.
    return strongest(uncertaintyOf(truth, `when ${source}`), uncertainty);
  }, undefined);
}

/** Whether the play goes on after the task is refused. */
export function toleranceOf(task: JsonObject, frame: Frame): Uncertainty | undefined {
  const ignores = task.ignore_errors !== undefined && booleanOf(expand(task.ignore_errors, contextOf(frame))) !== false;
  if (ignores) return { kind: "tolerated", text: "though its errors are ignored" };
  if (task.failed_when !== undefined)
    return { kind: "tolerated", text: "though failed_when decides what a failure is" };
  const rescue = listOf(task.rescue).filter(isMap);
  const failsAgain = rescue.some((step) => step.when === undefined && actionOf(step)?.module === "fail");
  return rescue.length > 0 && !failsAgain
    ? { kind: "tolerated", text: "though a rescue handles its failure" }
    : undefined;
}

function itemsOf(key: string, value: unknown, frame: Frame): unknown {
  if (key === "loop" || key === "with_list") return value;
  if (key === "with_items" || key === "with_flattened")
    return typeof value === "string" && holeIn(value) ? value : [value].flat(2);
  if (key === "with_dict") return applyFilter("dict2items", value, [], {});
  const context = contextOf(frame);
  return context.lookup([key.slice("with_".length), value], {}, context);
}

export function loopKeyOf(task: JsonObject): string | undefined {
  return Object.keys(task).find((name) => name === "loop" || name.startsWith("with_"));
}

/** A task's iterations. A loop that may have none is walked once all the same, as uncertain and with a hole for its item. */
export function loopOf(task: JsonObject, frame: Frame): { items: unknown[]; uncertainty?: Uncertainty } | undefined {
  const key = loopKeyOf(task);
  if (key === undefined) return undefined;
  const items = itemsOf(key, expand(task[key], contextOf(frame)), frame);
  if (items instanceof Rendering) return { items: [items] };
  if (isList(items) && items.length > 0) return { items };
  const hole = holeIn(items) ?? SETTING;
  const source = typeof task[key] === "string" ? task[key].replace(/^\s*\{\{|\}\}\s*$/g, "") : "its items";
  return { items: [hole], uncertainty: uncertaintyOf(isList(items) ? false : hole, `for each of ${source}`) };
}
