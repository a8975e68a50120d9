import { openSource } from "../../sources/open.js";
import type { Repository } from "../repository.js";

export const helm: Repository = {
  recognizes: (location) => /^https?:\/\//i.test(location),
  async listVersions({ repository, name }, options) {
    const { withIndex } = await import("../../sources/helm/repository-index.js");
    const entries = await withIndex(repository, options, (index) => index.versionsOf(name));
    return entries.map(({ version }) => ({
      version,
      open: (more) => openSource(name, { ...options, ...more, repo: repository, chartVersion: version }),
    }));
  },
};
