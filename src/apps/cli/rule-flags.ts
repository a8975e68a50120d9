import type { Command } from "commander";
import type { RuleOptions } from "../../engine/operations/assess.js";
import { addEvidenceFlags, type EvidenceFlags, evidenceOptionsOf } from "./evidence-flags.js";
import { collect } from "./flags.js";

export interface WaiverFlags {
  handover?: boolean;
  allow?: string[];
  config?: string;
}

export interface RuleFlags extends EvidenceFlags, WaiverFlags {}

export function addWaiverFlags(command: Command): Command {
  return command
    .option("--no-handover", "block an upgrade whose new pod must wait for the old one to stop")
    .option(
      "--allow <rule[:object]>",
      "waive a rule's findings, or one object's, as in crd-removed:crd/NAME (repeatable)",
      collect,
    )
    .option("--config <file>", "a YAML file that lists waivers, as --allow gives them");
}

/** The flags of every command that runs the rules on one release. */
export function addRuleFlags(command: Command): Command {
  return addWaiverFlags(addEvidenceFlags(command));
}

export async function waiverOptionsOf(flags: WaiverFlags): Promise<Pick<RuleOptions, "handover" | "waivers">> {
  const [{ parseWaiver }, { WAIVABLE_NAMES }] = await Promise.all([
    import("../../core/checks/waivers.js"),
    import("../../core/checks/rules.js"),
  ]);
  const config =
    flags.config === undefined
      ? undefined
      : await (await import("../../engine/operations/config-file.js")).readConfig(flags.config);
  return {
    handover: flags.handover,
    waivers: [...(config?.waivers ?? []), ...(flags.allow ?? []).map((text) => parseWaiver(text, WAIVABLE_NAMES))],
  };
}

export async function ruleOptionsOf(flags: RuleFlags): Promise<RuleOptions> {
  return { ...(await waiverOptionsOf(flags)), ...(await evidenceOptionsOf(flags)) };
}
