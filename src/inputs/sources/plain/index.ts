import { manifestOf } from "../manifests.js";
import type { SourceType } from "../source-type.js";
import { fixedSource } from "./fixed-source.js";

export const plain: SourceType = {
  kind: "manifests",
  description: "plain manifests",
  inFiles: (found) => (options) => {
    const { documents, emptyFiles } = found.parse();
    return fixedSource("manifests", found.name, documents.map(manifestOf), { ...options, emptyFiles });
  },
};
