import type { Installer } from "../installer.js";

/** It leaves Helm's marks and none of its own, so only its files tell of it. */
export const helmfile: Installer = {
  tool: "helmfile",
  title: "helmfile",
  recognize: () => undefined,
  upgradeMethod: async (scene) =>
    scene.kind === "helm" ? (await import("../helm/upgrade.js")).helmUpgrade(scene) : undefined,
  loadDeclarationReader: async () => (await import("./declarations.js")).helmfileDeclarations,
};
