import { Unreadable } from "./budget.js";

/** More would let one pattern take very long to match. */
const MAX_STARS = 3;

/** A shell pattern with `*`, `?` and `[a-z]`. No wildcard matches a slash. */
export function matcherOf(pattern: string): RegExp {
  if (pattern.split(/\*+/).length > MAX_STARS + 1) throw new Unreadable("its file pattern has too many wildcards");
  const source = pattern.replace(/\[[!^]?[\w-]+\]|\*+|\W/g, (part) => {
    if (part.startsWith("*")) return "[^/]*";
    if (part === "?") return "[^/]";
    return part.length > 1 ? part.replace("!", "^") : `\\${part}`;
  });
  try {
    return new RegExp(`^${source}$`);
  } catch {
    throw new Unreadable("its file pattern has a bad range");
  }
}
