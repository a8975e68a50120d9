import { formatOrigin, groupBy, listed } from "../../../core/primitives/index.js";
import type { CatalogProblem } from "../../../core/release/reports/catalog-report.js";
import type { Api, Catalog, CatalogBundle, CatalogPackage, Channel } from "./catalog.js";
import { buildChannel, type Report } from "./channel.js";
import { type Draft, type DraftPackage, type Place, problemOf } from "./draft.js";

type ReportAt = (place?: Omit<Place, "package">) => Report;

function sortedByName<T extends { name: string }>(items: Iterable<T>): Map<string, T> {
  return new Map([...items].sort((a, b) => (a.name < b.name ? -1 : 1)).map((item) => [item.name, item]));
}

function bundlesOf(draft: DraftPackage, at: ReportAt): Map<string, CatalogBundle> {
  // A package repeats its APIs in every version, and they would be most of the index.
  const apis = new Map<string, Api>();
  const shared = (api: Api): Api => {
    const key = `${api.group}/${api.version}/${api.kind}`;
    return apis.get(key) ?? (apis.set(key, api), api);
  };
  const bundles = [...groupBy(draft.bundles, ({ bundle }) => bundle.name)].map(([name, [first, ...others]]) => {
    const kept = first.origin ? `; the one at ${formatOrigin(first.origin)} counts` : "";
    for (const { origin } of others) at({ origin })("duplicate", `a second bundle is named ${name}${kept}`);
    return { ...first.bundle, provides: first.bundle.provides.map(shared) };
  });
  for (const same of groupBy(bundles, ({ version, release = "" }) => `${version} ${release}`).values()) {
    const names = listed(same.map(({ name }) => name));
    if (same.length > 1) at()("duplicate", `${names} have the same version, ${same[0].version}`);
  }
  return sortedByName(bundles);
}

function channelsOf(draft: DraftPackage, bundles: Map<string, CatalogBundle>, at: ReportAt): Map<string, Channel> {
  const channels = [...groupBy(draft.channels, ({ name }) => name)].map(([channel, [first, ...others]]) => {
    for (const { origin } of others) at({ channel, origin })("duplicate", "it is declared again; the first counts");
    return buildChannel(first, bundles, at({ channel, origin: first.origin }));
  });
  const listedNames = new Set(channels.flatMap(({ entries }) => entries.map(({ name }) => name)));
  const unlisted = [...bundles.keys()].filter((name) => !listedNames.has(name));
  if (unlisted.length > 0) at()("unlisted-bundle", `no channel lists ${listed(unlisted)}`);
  return sortedByName(channels);
}

function defaultChannelOf(draft: DraftPackage, channels: Map<string, Channel>, at: ReportAt): string | undefined {
  const [first, ...others] = draft.declarations;
  if (!first) {
    at({ origin: draft.channels[0]?.origin })("undeclared", "no olm.package declares it");
    return undefined;
  }
  for (const { origin } of others) at({ origin })("duplicate", "it is declared again; the first counts");
  const { defaultChannel, origin } = first;
  if (defaultChannel && channels.has(defaultChannel)) return defaultChannel;
  const what = defaultChannel ? `its default channel, ${defaultChannel}, does not exist` : "it has no default channel";
  at({ origin })("default-channel", what);
  return undefined;
}

function buildPackage(draft: DraftPackage, problems: CatalogProblem[]): CatalogPackage {
  const at: ReportAt = (place) => (kind, what) =>
    problems.push(problemOf(kind, { package: draft.name, ...place }, what));
  const bundles = bundlesOf(draft, at);
  const channels = channelsOf(draft, bundles, at);
  const defaultChannel = defaultChannelOf(draft, channels, at);
  const built: CatalogPackage = { name: draft.name, defaultChannel, channels, bundles };
  for (const { channel, bundle, message, origin } of draft.deprecations) {
    const subject = channel ? channels.get(channel) : bundle ? bundles.get(bundle) : built;
    if (subject) subject.deprecation = message.trim();
    else at({ origin })("bad-deprecation", `it deprecates ${channel ?? bundle}, which it does not have`);
  }
  return built;
}

/** Holds what was read against the rules of a catalog. */
export function assemble(name: string, draft: Draft): Catalog {
  const problems = [...draft.problems];
  const packages = sortedByName([...draft.packages.values()].map((each) => buildPackage(each, problems)));
  return { name, packages, problems: [...groupBy(problems, (problem) => problem.package).values()].flat() };
}
