import { InputError, parseJson } from "../../../../core/primitives/index.js";
import { listAt } from "../../../../core/primitives/json.js";
import { isCsv } from "../../../sources/bundle/contents.js";
import type { Field } from "../../../sources/bundle/field.js";
import { documentsIn, type Located } from "../../../sources/manifests.js";
import type { Api, CatalogBundle, ChannelEntry, Requirement } from "../catalog.js";
import type { Deprecation, Draft } from "../draft.js";
import { fieldOf, mergeTraits, traitsIn, versionIn } from "../properties.js";
import { type Ask, type Message, withRegistry } from "./registry-client.js";

const BUNDLE = {
  name: 1,
  packageName: 2,
  channel: 3,
  csv: 4,
  objects: 5,
  image: 6,
  provides: 7,
  requires: 8,
  version: 9,
  skipRange: 10,
  dependencies: 11,
  properties: 12,
  replaces: 13,
  skips: 14,
  deprecation: 15,
} as const;
const PACKAGE = { name: 1, channels: 2, defaultChannel: 3, deprecation: 4 } as const;
const CHANNEL = { name: 1, head: 2, deprecation: 3 } as const;

/** A package's entries, by channel and name, and the names of the bundles that have been met. */
interface Listing {
  channels: Map<string, Map<string, ChannelEntry>>;
  met: Set<string>;
}

function deprecationsIn(message: Message, number: number, subject: Omit<Deprecation, "message">): Deprecation[] {
  return message.messages(number).flatMap((each) => (each.text(1) ? [{ ...subject, message: each.text(1) }] : []));
}

function bundleIn(message: Message, address: string): CatalogBundle {
  const apis = (number: number): Api[] =>
    message.messages(number).map((api) => ({ group: api.text(1), version: api.text(2), kind: api.text(3) }));
  const pairs = (number: number): Field[] =>
    message.messages(number).map((pair) => {
      try {
        return fieldOf({ type: pair.text(1), value: parseJson(pair.text(2)) }, address);
      } catch {
        throw new InputError(`the value of its ${pair.text(1)} is not JSON`);
      }
    });
  const requires = apis(BUNDLE.requires).map((api): Requirement => ({ type: "api", api }));
  const declared = traitsIn(pairs(BUNDLE.properties), pairs(BUNDLE.dependencies));
  return {
    name: message.text(BUNDLE.name),
    packageName: message.text(BUNDLE.packageName),
    version: versionIn(fieldOf({ version: message.text(BUNDLE.version) }, address).at("version")),
    image: message.text(BUNDLE.image) || undefined,
    content: { from: "registry", address, channel: message.text(BUNDLE.channel) },
    ...mergeTraits({ provides: apis(BUNDLE.provides), requires }, declared),
  };
}

/** A bundle comes once for each channel, and from an SQLite registry once for each edge. */
function addEntry(draft: Draft, { channels, met }: Listing, message: Message, address: string): void {
  const [name, packageName] = [message.text(BUNDLE.name), message.text(BUNDLE.packageName)];
  const entries = channels.get(message.text(BUNDLE.channel)) ?? new Map<string, ChannelEntry>();
  channels.set(message.text(BUNDLE.channel), entries);
  const earlier = entries.get(name);
  const replaces = earlier?.replaces ?? (message.text(BUNDLE.replaces) || undefined);
  const others = [...(earlier?.skips ?? []), ...message.texts(BUNDLE.skips), message.text(BUNDLE.replaces)];
  const skips = [...new Set(others)].filter((each) => each && each !== replaces);
  entries.set(name, { name, replaces, skips, skipRange: message.text(BUNDLE.skipRange) || undefined });
  if (met.has(name)) return;
  met.add(name);
  draft.attempt(packageName, `the bundle ${name}`, () => {
    const deprecations = deprecationsIn(message, BUNDLE.deprecation, { bundle: name });
    draft.add(packageName, { bundles: [{ bundle: bundleIn(message, address) }], deprecations });
  });
}

function addPackage(draft: Draft, name: string, listing: Listing, message: Message): void {
  const stated = message.messages(PACKAGE.channels);
  const headOf = (channel: string): string | undefined =>
    stated.find((each) => each.text(CHANNEL.name) === channel)?.text(CHANNEL.head);
  draft.add(name, {
    declarations: [{ defaultChannel: message.text(PACKAGE.defaultChannel) }],
    channels: [...listing.channels].map(([channel, entries]) => ({
      name: channel,
      entries: [...entries.values()],
      head: headOf(channel),
    })),
    deprecations: [
      ...deprecationsIn(message, PACKAGE.deprecation, {}),
      ...stated.flatMap((each) => deprecationsIn(each, CHANNEL.deprecation, { channel: each.text(CHANNEL.name) })),
    ],
  });
}

async function addAll(draft: Draft, address: string, ask: Ask): Promise<void> {
  const listings = new Map<string, Listing>();
  await ask("ListBundles", [], (message) => {
    const name = message.text(BUNDLE.packageName);
    const listing = listings.get(name) ?? { channels: new Map(), met: new Set() };
    listings.set(name, listing);
    addEntry(draft, listing, message, address);
  });
  for (const [name, listing] of listings) {
    await ask("GetPackage", [name], (message) => addPackage(draft, name, listing, message)).catch((error: unknown) =>
      draft.excuse(error, name),
    );
  }
}

export function addRegistry(draft: Draft, address: string, signal?: AbortSignal): Promise<void> {
  return withRegistry(address, signal, (ask) => addAll(draft, address, ask));
}

/** Undefined if the registry has only a stub of the CSV, so that the bundle's image has to be read. */
export async function registryDocuments(
  { name, packageName, image }: CatalogBundle,
  { address, channel }: { address: string; channel: string },
  signal?: AbortSignal,
): Promise<Located[] | undefined> {
  const parse = (texts: readonly string[]): Located[] =>
    documentsIn(texts.map((text, index) => ({ file: `${name}, object ${index + 1}`, bytes: Buffer.from(text) })));
  let documents: Located[] = [];
  await withRegistry(address, signal, (ask) =>
    ask("GetBundle", [packageName, channel, name], (message) => {
      documents = parse(message.texts(BUNDLE.objects));
      if (!documents.some(isCsv)) documents.push(...parse(message.texts(BUNDLE.csv)));
    }),
  );
  const deployments = listAt(documents.find(isCsv)?.value, "spec", "install", "spec", "deployments");
  return image && deployments.length === 0 ? undefined : documents;
}
