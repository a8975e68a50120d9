import { writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { parseImage } from "../../../core/k8s/image.js";
import { InputError } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import { isLoopback } from "../../../io/http/url.js";
import type { Image } from "../../../io/oci/image.js";
import { chooseVersion } from "../input/choose-version.js";
import { namesIn, readInputFile } from "../input/files.js";
import { withImage } from "../input/image.js";
import { isInRegistry } from "../input/location.js";
import { complaintIn } from "../programs/complaint.js";
import { runHelm } from "../programs/helm.js";
import { inScratchFolder } from "../programs/run.js";
import type { SourceOptions } from "../source.js";
import { type Chart, readChartArchive } from "./chart.js";
import { chartFolderIn } from "./image-chart.js";
import { fetchFrom } from "./repositories.js";
import { openIndex, UnknownRepositoryError } from "./repository-index.js";

function verifyFlags({ keyring }: SourceOptions): string[] {
  return keyring === undefined ? [] : [`--keyring=${keyring}`];
}

function unverified(name: string): (errors: string) => InputError {
  return (errors) => new InputError(`the signature of ${name} cannot be verified: ${complaintIn(errors)}`);
}

/** A local archive's provenance file lies beside it. */
export async function verifyArchive(chart: Chart, options: SourceOptions): Promise<void> {
  if (!chart.archive) throw new InputError(`--verify needs a packaged chart, and ${chart.name} is a folder`);
  if (chart.name.includes("://")) {
    const pulled = await pullChart([chart.name], chart.name, options);
    if (!Buffer.from(chart.archive).equals(pulled.archive ?? Buffer.of()))
      throw new InputError(`${chart.name} changed while it was being verified`);
  } else await runHelm(["verify", ...verifyFlags(options), "--", chart.name], options, unverified(chart.name));
}

/** `args` end with what `helm pull` calls the chart. */
function pullChart(args: readonly string[], name: string, options: SourceOptions): Promise<Chart> {
  return inScratchFolder(async (scratch) => {
    const flags = [`--destination=${scratch}`, ...(options.verify ? ["--verify", ...verifyFlags(options)] : [])];
    const failure = (errors: string): InputError =>
      options.verify && /provenance|openpgp|keyring|sha256 sum|signature/i.test(errors)
        ? unverified(name)(errors)
        : new InputError(`cannot fetch ${name}: ${complaintIn(errors).replace(/\/\/[^\s/@]+@/g, "//")}`);
    await runHelm(["pull", ...flags, ...args.slice(0, -1), "--", ...args.slice(-1)], options, failure);
    const [archive = ""] = (await namesIn(scratch)).filter((file) => file.endsWith(".tgz"));
    return readChartArchive({ ...(await readInputFile(join(scratch, archive))), file: name });
  });
}

/** A chart of a repository with an index, in the newest version that meets `chartVersion`. */
async function fetchFromIndex(location: string, name: string, options: SourceOptions): Promise<Chart> {
  const index = await openIndex(location, options);
  const entries = index.entriesOf(name);
  const version = chooseVersion(
    entries.map((entry) => entry.version),
    options,
    `${name} in ${index.url}`,
    index.hint,
  );
  const file = `${name}-${version}.tgz`;
  const { repository, url } = index;
  if (!/^https?:$/.test(repository.address.protocol))
    return {
      ...(await pullChart([`--version=${version}`, `${repository.name}/${name}`], file, options)),
      repository: url,
    };
  const path = stringAt(
    entries.find((entry) => entry.version === version),
    "urls",
    0,
  );
  if (path === undefined) throw new InputError(`the index of ${url} has no address for ${file}`);
  // The index's login is not for a registry that it names.
  if (isInRegistry(path))
    return withImage(path, { ...options, login: undefined }, (image, tagged) => chartOfImage(image, tagged, options));
  const { bytes = Buffer.of() } = await fetchFrom(repository, path, options);
  if (options.verify) {
    const provenance = await fetchFrom(repository, `${path}.prov`, options).catch((error: unknown) => {
      throw error instanceof InputError ? unverified(file)(error.message) : error;
    });
    await inScratchFolder(async (scratch) => {
      // The signature covers the archive's name.
      const archive = join(scratch, basename(decodeURIComponent(path)));
      await Promise.all([writeFile(archive, bytes), writeFile(`${archive}.prov`, provenance.bytes ?? "")]);
      await runHelm(["verify", ...verifyFlags(options), "--", archive], options, unverified(file));
    });
  }
  return { ...(await readChartArchive({ file, bytes })), repository: url };
}

export async function chartOfImage(image: Image, location: string, options: SourceOptions): Promise<Chart> {
  const ref = parseImage(location.slice("oci://".length));
  const repository = `oci://${ref.registry}/${ref.repository}`.replace(/\/[^/]+$/, "");
  if (options.verify) {
    const plain = isLoopback(new URL(`http://${ref.registry}`)) ? ["--plain-http"] : [];
    return { ...(await pullChart([...plain, location], location, options)), repository };
  }
  const folder = await chartFolderIn(image);
  if (folder === undefined) throw new InputError(`${location} is not a Helm chart`);
  const files = [...(await image.files([folder]))].map(
    ([path, bytes]) => [path.slice(folder.length + 1), bytes] as const,
  );
  return { name: location, files: new Map(files), isEdited: true, repository };
}

/** `repository` is a URL, `oci://…`, or the name that Helm's configuration gives one. */
export async function fetchChart(repository: string, name: string, options: SourceOptions): Promise<Chart> {
  if (!isInRegistry(repository)) return fetchFromIndex(repository, name, options);
  return withImage(`${repository.replace(/\/+$/, "")}/${name}`, options, (image, location) =>
    chartOfImage(image, location, options),
  );
}

/** `REPO/CHART`, or a chart's name with `--repo`. */
export function fetchNamedChart(location: string, options: SourceOptions): Promise<Chart> {
  if (options.repo !== undefined) {
    if (!/^\w[\w.-]*$/.test(location)) throw new InputError(`with --repo, give the chart's name, and not ${location}`);
    if (!options.repo.includes("://"))
      throw new InputError("--repo takes a URL; for a repository's name, give REPO/CHART");
    return fetchChart(options.repo, location, options);
  }
  const [repository = "", name = ""] = location.split("/");
  return fetchChart(repository, name, options).catch((error: unknown) => {
    if (!(error instanceof UnknownRepositoryError)) throw error;
    throw new InputError(`cannot read ${location}: no such file or folder, and ${error.message}`);
  });
}
