import type { Upgrade } from "./rule.js";

/** For what is asked about every object of a release, and takes a pass over all of them to answer. */
export function oncePerUpgrade<T extends object>(derive: (upgrade: Upgrade) => T): (upgrade: Upgrade) => T {
  const known = new WeakMap<Upgrade, T>();
  return (upgrade) => {
    const value = known.get(upgrade) ?? derive(upgrade);
    known.set(upgrade, value);
    return value;
  };
}
