import { groupBy, type Origin } from "../../../../core/primitives/index.js";
import type { Field } from "../../../sources/bundle/field.js";
import type { ChannelEntry } from "../catalog.js";
import { replacesChain } from "../channel.js";
import type { Draft, DraftChannel } from "../draft.js";
import { compareVersions } from "../range.js";
import type { CsvBundle } from "./csv-bundle.js";

/** Where the edges come from: the CSVs, or the order of the versions. */
export type GraphMode = "replaces" | "semver" | "semver-skippatch";

/** The older layout's word on channels. */
export interface PackageFile {
  name: string;
  defaultChannel: string;
  heads: { channel: string; head: string }[];
  origin: Origin;
}

/** For bundles that name none. */
const UNNAMED_CHANNEL = "default";

export function packageFileIn(field: Field): PackageFile {
  const heads = field
    .at("channels")
    .items()
    .map((item) => ({ channel: item.at("name").requiredText(), head: item.at("currentCSV").requiredText() }));
  const name = field.at("packageName").requiredText();
  return { name, defaultChannel: field.at("defaultChannel").text(), heads, origin: field.origin };
}

/** `members` are sorted by version. */
function entriesByVersion(members: readonly CsvBundle[], mode: GraphMode): ChannelEntry[] {
  const minorOf = ({ bundle }: CsvBundle): string => bundle.version.split(".", 2).join(".");
  const lines = groupBy(members, mode === "semver" ? ({ entry }) => entry.name : minorOf);
  let previous: string | undefined;
  return [...lines.values()].flatMap((line) => {
    const names = line.map(({ entry }) => entry.name);
    const top = { replaces: previous, skips: names.slice(0, -1) };
    previous = names.at(-1);
    return line.map(({ entry: { name, skipRange } }) => ({
      name,
      skipRange,
      ...(name === previous ? top : { skips: [] }),
    }));
  });
}

function channelsOf(bundles: readonly CsvBundle[], mode: GraphMode, file: PackageFile | undefined): DraftChannel[] {
  const entries = new Map(bundles.map(({ entry }) => [entry.name, entry]));
  // What a member replaces is in the channel too, whatever it says itself.
  const withReplaced = (names: readonly string[]): ChannelEntry[] => [
    ...new Set(names.flatMap((name) => replacesChain(entries, name))),
  ];
  if (file) {
    return file.heads.map(({ channel, head }) => {
      const line = entries.has(head) ? withReplaced([head]) : [{ name: head, skips: [] }];
      const skipped = line.flatMap(({ skips }) => skips.flatMap((name) => entries.get(name) ?? []));
      return { name: channel, head, entries: [...new Set([...line, ...skipped])], origin: file.origin };
    });
  }
  const memberships = bundles.flatMap((bundle) =>
    [...new Set(bundle.channels.length > 0 ? bundle.channels : [UNNAMED_CHANNEL])].map((name) => ({ name, bundle })),
  );
  return [...groupBy(memberships, ({ name }) => name)].map(([name, group]) => {
    const members = group.map(({ bundle }) => bundle);
    const names = members.map(({ entry }) => entry.name);
    return { name, entries: mode === "replaces" ? withReplaced(names) : entriesByVersion(members, mode) };
  });
}

/** Makes a package, with its channels, of bundles that came without a catalog. */
export function addCsvPackage(
  draft: Draft,
  name: string,
  found: readonly CsvBundle[],
  { mode, packageFile }: { mode?: GraphMode; packageFile?: PackageFile } = {},
): void {
  if (found.length === 0) return;
  const bundles = [...groupBy(found, ({ entry }) => entry.name).values()]
    .map(([first]) => first)
    .sort((a, b) => compareVersions(a.bundle.version, b.bundle.version));
  // With no word on the mode and no edge in any CSV, the order of the versions is all that can be meant.
  const hasEdges = bundles.some(({ entry }) => entry.replaces ?? entry.skips.length > 0);
  const channels = channelsOf(bundles, mode ?? (hasEdges ? "replaces" : "semver"), packageFile);
  const stated = packageFile?.defaultChannel ?? bundles.findLast((each) => each.defaultChannel)?.defaultChannel;
  const defaultChannel = stated || (channels.length === 1 ? channels[0]?.name : undefined);
  draft.add(name, {
    declarations: [{ defaultChannel, origin: packageFile?.origin }],
    channels,
    bundles: found.map(({ bundle, origin }) => ({ bundle, origin })),
  });
}
