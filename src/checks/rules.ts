import type { Rule } from "./rule.js";
import { fieldDropped } from "./rules/field-dropped.js";
import { invalidField } from "./rules/invalid-field.js";
import { objectKept } from "./rules/object-kept.js";
import { ownedElsewhere } from "./rules/owned-elsewhere.js";
import { serverRefused } from "./rules/server-refused.js";

/** In the order in which they run. `server-refused` is last, since it reports only what no other rule explained. */
export const RULES: readonly Rule[] = [invalidField, fieldDropped, ownedElsewhere, objectKept, serverRefused];

export const RULE_NAMES: readonly string[] = RULES.map(({ name }) => name);
