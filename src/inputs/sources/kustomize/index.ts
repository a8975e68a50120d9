import type { SourceType } from "../source-type.js";

export const kustomize: SourceType = {
  kind: "kustomize",
  description: "a kustomize folder",
  markers: ["kustomization.yaml", "kustomization.yml", "Kustomization"],
  openMarked: async (marker, options) => (await import("./kustomize-source.js")).kustomizeSource(marker, options),
};
