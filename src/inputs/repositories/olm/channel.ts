import { listed, messageOf } from "../../../core/primitives/index.js";
import type { ProblemKind } from "../../../core/release/reports/catalog-report.js";
import type { CatalogBundle, Channel, ChannelEntry } from "./catalog.js";
import type { DraftChannel } from "./draft.js";
import { edgeKindOf } from "./graph.js";
import { parseRange } from "./range.js";

export type Report = (kind: ProblemKind, what: string) => void;
type Entries = ReadonlyMap<string, ChannelEntry>;

/** From `start` along `replaces`, as far as the entries go, and never round a cycle. */
export function replacesChain(entries: Entries, start: string): ChannelEntry[] {
  const chain = new Set<ChannelEntry>();
  for (let entry = entries.get(start); entry && !chain.has(entry); entry = entries.get(entry.replaces ?? "")) {
    chain.add(entry);
  }
  return [...chain];
}

function cycleIn(entries: Entries): string[] | undefined {
  const cleared = new Set<string>();
  for (const start of entries.values()) {
    const trail: string[] = [];
    let entry: ChannelEntry | undefined = start;
    for (; entry && !cleared.has(entry.name); entry = entries.get(entry.replaces ?? "")) {
      cleared.add(entry.name);
      trail.push(entry.name);
    }
    if (entry && trail.includes(entry.name)) return [...trail.slice(trail.indexOf(entry.name)), entry.name];
  }
  return undefined;
}

function headOf(entries: Entries, stated: string | undefined): string | [ProblemKind, string] {
  if (entries.size === 0) return ["empty-channel", "it has no entries"];
  const cycle = cycleIn(entries);
  if (cycle) return ["cycle", `its upgrades form a cycle: ${cycle.join(" replaces ")}`];
  if (stated && entries.has(stated)) return stated;
  const named = new Set([...entries.values()].flatMap(({ replaces, skips }) => [replaces, ...skips]));
  const heads = [...entries.keys()].filter((name) => !named.has(name));
  if (heads.length > 1) {
    return ["several-heads", `it has ${heads.length} heads, which nothing replaces or skips: ${listed(heads, 5)}`];
  }
  return heads[0] ?? ["cycle", `it has no head, since ${listed([...entries.keys()])} replace or skip in a cycle`];
}

function checkEntries(entries: Entries, bundles: ReadonlyMap<string, CatalogBundle>, report: Report): void {
  for (const { name, replaces, skips, skipRange } of entries.values()) {
    if (!bundles.has(name)) report("missing-bundle", `it lists ${name}, but the package has no such bundle`);
    const absent = (names: readonly string[]): string => listed(names.filter((each) => each && !bundles.has(each)));
    const dangling = Object.entries({ replaces: absent([replaces ?? ""]), skips: absent(skips) });
    for (const [verb, names] of dangling.filter(([, text]) => text)) {
      report("dangling-edge", `${name} ${verb} ${names}, which the package does not have`);
    }
    try {
      if (skipRange) parseRange(skipRange);
    } catch (error) {
      report("bad-range", `the skipRange of ${name} is ignored, since ${messageOf(error)}`);
    }
  }
}

/** Finds a channel's head and chain, and reports what is wrong with it. */
export function buildChannel(
  draft: DraftChannel,
  bundles: ReadonlyMap<string, CatalogBundle>,
  report: Report,
): Channel {
  const entries = new Map<string, ChannelEntry>();
  for (const entry of draft.entries) {
    if (entries.has(entry.name)) report("duplicate", `it lists ${entry.name} twice`);
    else entries.set(entry.name, entry);
  }
  checkEntries(entries, bundles, report);
  const channel = { name: draft.name, entries: [...entries.values()] };
  const head = headOf(entries, draft.head);
  if (typeof head !== "string") {
    report(...head);
    return { ...channel, chain: [], defect: head[1] };
  }
  if (!bundles.has(head)) return { ...channel, chain: [], defect: `its head, ${head}, is missing or cannot be read` };
  const skipped = new Set(channel.entries.flatMap(({ skips }) => skips).filter((name) => name !== head));
  const line = replacesChain(entries, head).map(({ name }) => name);
  // opm's validation stops at the first skipped entry, while OLM's resolver passes over it.
  const cut = line.findIndex((name) => skipped.has(name));
  const reached = new Set(cut < 0 ? line : line.slice(0, cut));
  const stranded = [...entries.keys()].filter((name) => !reached.has(name) && !skipped.has(name));
  if (stranded.length > 0) report("stranded", `no replaces or skips leads from ${listed(stranded, 5)} to the head`);
  const chain = line.filter((name) => !skipped.has(name) && bundles.has(name));
  const offered = chain.flatMap((name) => entries.get(name) ?? []);
  const deadEnds = [...skipped].filter((name) => {
    const bundle = entries.has(name) && bundles.get(name);
    return bundle && !offered.some((entry) => edgeKindOf(entry, bundle));
  });
  if (deadEnds.length > 0) {
    report("dead-end", `no upgrade leads from ${listed(deadEnds, 5)}: what follows is itself skipped or missing`);
  }
  return { ...channel, head, chain };
}
