import { InputError } from "../../core/primitives/index.js";
import type { CheckReport } from "../../core/release/installation.js";
import type { InstallerRef } from "../../core/release/ownership/installer.js";
import type { UpgradeMethod } from "../../core/release/upgrade-method.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import type { UpgradeScene } from "../../inputs/installers/installer.js";

const SPELLINGS: Record<string, { tool: string; major?: number }> = {
  helm3: { tool: "helm", major: 3 },
  helm4: { tool: "helm", major: 4 },
  argocd: { tool: "argo-cd" },
};

export function parseInstaller(text: string): { tool: string; major?: number } {
  const choice = Object.hasOwn(SPELLINGS, text) ? SPELLINGS[text] : { tool: text };
  if (choice && INSTALLERS.all.some(({ tool }) => tool === choice.tool)) return choice;
  throw new InputError(`there is no installer "${text}"; give pawl, helm, helm3, flux, argocd, olm, kapp or kubectl`);
}

export interface InstallerChoice extends Pick<CheckReport, "upgradedBy"> {
  method?: UpgradeMethod;
}

/** How the upgrade will be applied: by the installer that the user names, and else by the one that made the release. */
export async function chooseInstaller(
  named: string | undefined,
  found: InstallerRef | undefined,
  scene: UpgradeScene,
): Promise<InstallerChoice> {
  const choice: { tool: string; major?: number } | undefined = named === undefined ? found : parseInstaller(named);
  if (!choice) return {};
  const traits = INSTALLERS.traits(choice);
  const ref = found?.tool === choice.tool ? found : undefined;
  const method = await traits.upgradeMethod?.({ ...scene, ref, major: choice.major });
  if (named !== undefined && choice.tool === "helm" && !method)
    throw new InputError(`--installer ${named} needs a chart as the new version`);
  if (!method && named === undefined) return {};
  return { method, upgradedBy: { installer: choice.tool, description: method?.description ?? traits.title } };
}
