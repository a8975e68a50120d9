import { groupKindOf } from "../../../core/k8s/object.js";
import type { DeclarationReader } from "../../gitops/declaration.js";
import { expandApplication, filesOfApplication } from "./application.js";
import { expandApplicationSet } from "./application-set.js";
import { APPLICATION, APPLICATION_SET } from "./objects.js";

export const argoDeclarations: DeclarationReader = {
  kinds: [APPLICATION, APPLICATION_SET].map(groupKindOf),
  reaches: async (manifest, site) =>
    manifest.object.kind === APPLICATION.kind ? filesOfApplication(manifest, site) : [],
  expand: (manifest, parent, site) =>
    (manifest.object.kind === APPLICATION.kind ? expandApplication : expandApplicationSet)(manifest, parent, site),
};
