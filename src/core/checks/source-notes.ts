import type { Rule } from "./rule.js";

/** The findings that reading a source gives. They can be waived like a rule's. */
export const SOURCE_NOTES: readonly Pick<Rule, "name" | "summary">[] = [
  { name: "bundle-dependency", summary: "Another operator that a bundle depends on" },
  { name: "bundle-metadata-unreadable", summary: "A bundle's examples or dependencies cannot be read" },
  { name: "credential-kept", summary: "A generated or rotated value that stays as the cluster has it" },
  { name: "hook-skipped", summary: "A hook that is never run" },
  { name: "object-skipped", summary: "An object of the source that is not installed" },
  { name: "release-image-unknown", summary: "A payload in a folder uses the name of its own image" },
  { name: "values-dropped", summary: "The values that were given leave out some that the release has" },
  { name: "values-unknown", summary: "The values of the release that runs cannot be read" },
  { name: "watch-scope-changed", summary: "A bundle's operator would watch other namespaces than it does now" },
];
