import { parseImage } from "../../../core/k8s/image.js";
import { InputError, listed } from "../../../core/primitives/index.js";
import { stringsAt } from "../../../core/primitives/json.js";
import { jsonOf, readDocument } from "../../../io/oci/exchange.js";
import { type Image, openImage } from "../../../io/oci/image.js";
import type { PullOptions } from "../../../io/oci/options.js";
import { PullError } from "../../../io/oci/pull-error.js";
import { Repository } from "../../../io/oci/repository.js";
import type { SourceOptions } from "../source.js";
import { chooseVersion, nearestTo, newestFirst } from "./choose-version.js";

/** Far more than any chart has. */
const MAX_PAGES = 100;

/** A tag cannot hold the `+` of a version, so Helm writes `_`. */
export async function listTaggedVersions(image: string, options: PullOptions): Promise<string[]> {
  const repository = new Repository(parseImage(image), options);
  const tags: string[] = [];
  for (let [query, page] = ["", 0]; page < MAX_PAGES; page++) {
    const next: string | undefined = await repository.ask(
      `tags/list${query}`,
      { headers: {} },
      async ({ headers, body }) => {
        tags.push(...stringsAt(jsonOf(await readDocument(body, "its list of tags")), "tags"));
        return /<[^>?]*(\?[^>]*)>; *rel="?next/.exec(String(headers.link))?.[1];
      },
    );
    if (next === undefined) break;
    query = next;
  }
  return tags.map((tag) => tag.replaceAll("_", "+"));
}

/** A login goes to the registry of `oci://IMAGE`, and to no other. */
export function pullOptionsOf(location: string, { env, signal, login }: SourceOptions): PullOptions {
  const { registry } = parseImage(location.slice("oci://".length));
  return { env, signal, dockerConfigs: login && [{ auths: { [registry]: login } }] };
}

async function openTagged(location: string, options: SourceOptions): Promise<[Image, string]> {
  const [reference, pull] = [location.slice("oci://".length), pullOptionsOf(location, options)];
  const { tag, digest, registry, repository } = parseImage(reference);
  const untagged = `${registry}/${repository}`;
  const isChosen = tag !== undefined || digest !== undefined;
  let absence: PullError | undefined;
  try {
    if (isChosen || (options.chartVersion === undefined && !options.devel))
      return [await openImage(reference, pull), location];
  } catch (error) {
    if (!(error instanceof PullError) || error.failure !== "absent" || digest) throw error;
    absence = error;
  }
  const offered = await listTaggedVersions(untagged, pull).catch((error: unknown) => {
    if (!(error instanceof PullError)) throw error;
    throw absence ?? new PullError(error.failure, `cannot list the versions of oci://${untagged}: ${error.message}`);
  });
  const versions = newestFirst(offered);
  if (absence && versions.length === 0) throw absence;
  if (absence && isChosen)
    throw new InputError(`${absence.message}. The nearest are ${listed(nearestTo(tag, versions), 5)}`);
  const chosen = `${untagged}:${chooseVersion(versions, options, `oci://${untagged}`).replaceAll("+", "_")}`;
  return [await openImage(chosen, pull), `oci://${chosen}`];
}

/** Opens `oci://IMAGE`. With no tag that is `latest`, or as with Helm the newest version that meets `--version`. */
export async function withImage<T>(
  location: string,
  options: SourceOptions,
  use: (image: Image, location: string) => Promise<T>,
): Promise<T> {
  try {
    return await use(...(await openTagged(location.replace(/\+(?=[^/]*$)/, "_"), options)));
  } catch (error) {
    // Like a file or a URL that cannot be read, this is bad input and not a failed release.
    throw error instanceof PullError ? new InputError(error.message, undefined, { cause: error }) : error;
  }
}
