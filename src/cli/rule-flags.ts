import type { Command } from "commander";
import type { RuleOptions } from "../engine/assess.js";
import { addEvidenceFlags, type EvidenceFlags, evidenceOptionsOf } from "./evidence-flags.js";
import { collect } from "./flags.js";

export interface RuleFlags extends EvidenceFlags {
  handover?: boolean;
  allow?: string[];
  config?: string;
}

/** The flags of every command that runs the rules. */
export function addRuleFlags(command: Command): Command {
  return addEvidenceFlags(command)
    .option("--no-handover", "block an upgrade whose new pod must wait for the old one to stop")
    .option("--allow <rule[:object]>", "waive a rule's findings, or one object's (repeatable)", collect)
    .option("--config <file>", "a file of waivers");
}

export async function ruleOptionsOf(flags: RuleFlags): Promise<RuleOptions> {
  const [{ parseWaiver }, { WAIVABLE_NAMES }] = await Promise.all([
    import("../checks/waivers.js"),
    import("../checks/rules.js"),
  ]);
  const config =
    flags.config === undefined ? undefined : await (await import("../engine/config-file.js")).readConfig(flags.config);
  return {
    ...(await evidenceOptionsOf(flags)),
    handover: flags.handover,
    waivers: [...(config?.waivers ?? []), ...(flags.allow ?? []).map((text) => parseWaiver(text, WAIVABLE_NAMES))],
  };
}
