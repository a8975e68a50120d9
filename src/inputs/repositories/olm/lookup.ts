import { InputError, listed, parseSemver } from "../../../core/primitives/index.js";
import type { Catalog, CatalogBundle, CatalogPackage, Channel } from "./catalog.js";
import { bundlesIn, type Installed, offeredIn } from "./graph.js";
import { compareVersions, parseRange } from "./range.js";

// Each of these throws an InputError that says what there is instead.

export function noSuchPackage(catalog: string, name: string, known: Iterable<string>): InputError {
  const similar = [...known].filter((each) => each.includes(name.toLowerCase()) || name.includes(each));
  return new InputError(`${catalog} has no package ${name}${similar.length > 0 ? `; it has ${listed(similar)}` : ""}`);
}

export function packageIn(catalog: Catalog, name: string): CatalogPackage {
  const found = catalog.packages.get(name);
  if (found) return found;
  const problem = catalog.problems.find((each) => each.package === name);
  throw problem ? new InputError(problem.message) : noSuchPackage(catalog.name, name, catalog.packages.keys());
}

/** The default channel unless one is named. It may be broken. */
export function channelIn(pkg: CatalogPackage, name = pkg.defaultChannel): Channel {
  const channel = pkg.channels.get(name ?? "");
  if (channel) return channel;
  const others = pkg.channels.size > 0 ? `it has ${listed([...pkg.channels.keys()], 12)}` : "it has none at all";
  throw new InputError(`package ${pkg.name} has no ${name ? `channel ${name}` : "default channel"}; ${others}`);
}

export function soundChannelIn(pkg: CatalogPackage, name?: string): Channel {
  const channel = channelIn(pkg, name);
  if (!channel.defect) return channel;
  throw new InputError(`channel ${channel.name} of ${pkg.name} cannot be used: ${channel.defect}`);
}

function pinTest(pkg: CatalogPackage, pin: string): (bundle: CatalogBundle) => boolean {
  if (pkg.bundles.has(pin) || pin.startsWith(`${pkg.name}.`)) return ({ name }) => name === pin;
  // A range ignores build metadata, and so could not tell two builds apart.
  if (pin.includes("+") && parseSemver(pin)) return ({ version }) => version === pin;
  const range = parseRange(pin);
  return ({ version }) => range(version);
}

/**
 * The bundles of a channel that a name, a version or a range stands for, the most preferred first. One that the channel
 * skips counts only if nothing else fits.
 */
export function pinnedIn(pkg: CatalogPackage, channel: Channel, pin?: string): CatalogBundle[] {
  if (pin === undefined) return offeredIn(pkg, channel);
  const fits = pinTest(pkg, pin);
  const all = bundlesIn(pkg, channel);
  const found = [offeredIn(pkg, channel).filter(fits), all.filter(fits)].find((list) => list.length > 0);
  if (found) return found;
  const others = [...pkg.channels.values()].filter((each) => bundlesIn(pkg, each).some(fits)).map(({ name }) => name);
  const versions = all.map(({ version }) => version).sort((a, b) => compareVersions(b, a));
  const hint = others.length > 0 ? `it is in ${listed(others, 5)}` : `the channel has ${listed(versions, 5)}`;
  throw new InputError(`channel ${channel.name} of ${pkg.name} has nothing that fits ${pin}; ${hint}`);
}

/** What a user means by a version or a bundle's name. It may have left the catalog, and be named by edges only. */
export function installedAs(pkg: CatalogPackage, text: string): Installed {
  const bare = text.replace(/^v(?=\d)/, "");
  const known = pkg.bundles.get(text) ?? [...pkg.bundles.values()].find(({ version }) => version === bare);
  if (known) return known;
  const versionOf = (name: string): string => /[.-]v?(\d+\.\d+\.\d+.*)$/.exec(name)?.[1] ?? "";
  const named = [...pkg.channels.values()]
    .flatMap(({ entries }) => entries.flatMap(({ replaces = "", skips }) => [replaces, ...skips]))
    .filter(Boolean);
  if (parseSemver(bare)) {
    return { name: named.find((name) => versionOf(name) === bare) ?? `${pkg.name}.v${bare}`, version: bare };
  }
  if (named.includes(text) || parseSemver(versionOf(text))) return { name: text, version: versionOf(text) };
  throw new InputError(`"${text}" is neither a version, such as 1.2.3, nor the name of a bundle of ${pkg.name}`);
}

/** A sentence for each of these that is deprecated. */
export function deprecationsOf(pkg: CatalogPackage, channel: Channel, bundles: readonly CatalogBundle[]): string[] {
  const subjects = [
    { ...pkg, name: `Package ${pkg.name}` },
    { ...channel, name: `Channel ${channel.name} of ${pkg.name}` },
    ...bundles,
  ];
  return subjects.flatMap(({ name, deprecation }) => (deprecation ? `${name} is deprecated: ${deprecation}` : []));
}
