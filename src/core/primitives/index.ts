// The helpers that nearly every file needs. JSON's accessors, and what needs Node, are imported by their own names.
export * from "./advice.js";
export * from "./backoff.js";
export * from "./duration.js";
export * from "./environment.js";
export * from "./errors.js";
export * from "./field-path.js";
export * from "./group-by.js";
export * from "./json-text.js";
export * from "./promises.js";
export * from "./semver.js";
export * from "./text.js";
export * from "./wording.js";
