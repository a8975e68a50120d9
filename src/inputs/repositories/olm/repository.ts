import type { Repository } from "../repository.js";
import { loadBundle } from "./content.js";
import { packageIn } from "./lookup.js";
import { openCatalog } from "./open.js";
import { compareVersions } from "./range.js";

export const olm: Repository = {
  recognizes: ({ repository: location }) => !location.includes("://") || /^(?:oci|grpc):/i.test(location),
  async listVersions({ repository, name }, options) {
    const { bundles } = packageIn(await openCatalog(repository, { ...options, only: name }), name);
    return [...bundles.values()]
      .sort((a, b) => compareVersions(b.version, a.version))
      .map((each) => ({
        version: each.version,
        deprecation: each.deprecation,
        open: async (sourceOptions) => (await loadBundle(each, options)).source(sourceOptions),
      }));
  },
};
