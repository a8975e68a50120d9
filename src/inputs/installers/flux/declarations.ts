import { groupKindOf } from "../../../core/k8s/object.js";
import type { DeclarationReader } from "../../gitops/declaration.js";
import { expandHelmRelease } from "./helm-release.js";
import { expandKustomization, filesReachedBy } from "./kustomization.js";
import { HELM_RELEASE, KUSTOMIZATION } from "./objects.js";
import { finderFor } from "./sources.js";

export const fluxDeclarations: DeclarationReader = {
  kinds: [HELM_RELEASE, KUSTOMIZATION].map(groupKindOf),
  isLeaf: ({ kind }) => kind === HELM_RELEASE.kind,
  reaches: filesReachedBy,
  expand(manifest, parent, site) {
    const find = finderFor(site, parent.scope);
    return (manifest.object.kind === HELM_RELEASE.kind ? expandHelmRelease : expandKustomization)(
      manifest,
      parent,
      site,
      find,
    );
  },
};
