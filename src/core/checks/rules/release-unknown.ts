import type { Rule } from "../rule.js";

export const releaseUnknown: Rule = {
  name: "release-unknown",
  summary: "A release name that nothing in the cluster has",
  *check({ facts: { id }, options }) {
    if (!options.namesAbsentRelease) return;
    yield {
      severity: "warning",
      object: { apiVersion: "pawl.dev/v1", kind: "Release", ...id },
      message: "was not found, so the source is checked as a first install and not as an upgrade",
      remedy:
        'Correct --release or -n, or leave --release out to have it inferred. "pawl status -A" lists pawl\'s releases.',
    };
  },
};
