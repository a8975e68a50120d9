import type { Command } from "commander";
import type { RuleOptions } from "../engine/assess.js";
import { collect } from "./flags.js";

export interface RuleFlags {
  allow?: string[];
}

/** The flags of every command that runs the rules. */
export function addRuleFlags(command: Command): Command {
  return command.option("--allow <rule[:object]>", "waive a rule's findings, or one object's (repeatable)", collect);
}

export async function ruleOptionsOf(flags: RuleFlags): Promise<RuleOptions> {
  const [{ parseWaiver }, { RULE_NAMES }] = await Promise.all([
    import("../checks/waivers.js"),
    import("../checks/rules.js"),
  ]);
  return { waivers: (flags.allow ?? []).map((text) => parseWaiver(text, RULE_NAMES)) };
}
