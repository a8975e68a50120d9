import type { InstallModes, Source } from "../../inputs/sources/source.js";

/** Pawl installs in these without being told which namespaces to watch. */
const DEFAULT_MODES = ["AllNamespaces", "OwnNamespace"];

const inMode = (source: Source, ...choice: Parameters<InstallModes["in"]>): Source =>
  source.installModes?.in(...choice) ?? source;

/**
 * Both sides of an offline check in one install mode, since an upgrade keeps its OperatorGroup. A note names the mode,
 * unless it is the default of both.
 */
export function inCommonMode(from: Source, to: Source): [Source, Source] {
  // A side with no mode to choose goes along with the other.
  const before = (from.installModes ?? to.installModes)?.usable() ?? [];
  const after = to.installModes?.usable() ?? before;
  const [[old], [next]] = [before, after];
  // A bundle with no usable mode says why when it is rendered.
  if (old === undefined || next === undefined || (old === next && DEFAULT_MODES.includes(old))) return [from, to];
  const common = before.find((mode) => after.includes(mode));
  if (common === undefined) {
    const warning = {
      rule: "watch-scope-changed",
      severity: "warning",
      message: `shares no install mode with the old version, so it is checked in ${next} and the old one in ${old}`,
      remedy: "Give --watch-namespace for the new mode when you upgrade. Under OLM, change the OperatorGroup.",
    } as const;
    return [inMode(from, old), inMode(to, next, warning)];
  }
  const note = {
    rule: "install-mode-assumed",
    severity: "info",
    message: `is checked in the install mode ${common}, which both versions can run in`,
    remedy: "Give --watch-namespace to check the namespaces that your operator watches.",
  } as const;
  return [inMode(from, common), inMode(to, common, note)];
}
