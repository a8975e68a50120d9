import { join } from "node:path";
import { parseImage } from "../../../core/k8s/image.js";
import { InputError } from "../../../core/primitives/index.js";
import { isLoopback } from "../../../io/http/url.js";
import type { Image } from "../../../io/oci/image.js";
import { chooseVersion } from "../input/choose-version.js";
import { namesIn, readInputFile } from "../input/files.js";
import { withImage } from "../input/image.js";
import { complaintIn } from "../programs/complaint.js";
import { runHelm } from "../programs/helm.js";
import { inScratchFolder } from "../programs/run.js";
import type { SourceOptions } from "../source.js";
import { type Chart, readChartArchive } from "./chart.js";
import { chartFolderIn } from "./image-chart.js";
import { repositoryError, UnknownRepositoryError, withIndex } from "./repository-index.js";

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
        : repositoryError(`cannot fetch ${name}`, errors);
    await runHelm(["pull", ...flags, ...args.slice(0, -1), "--", ...args.slice(-1)], options, failure);
    const [archive = ""] = (await namesIn(scratch)).filter((file) => file.endsWith(".tgz"));
    return readChartArchive({ ...(await readInputFile(join(scratch, archive))), file: name });
  });
}

/** A chart of a repository with an index, in the newest version that meets `chartVersion`. */
function fetchFromIndex(repository: string, name: string, options: SourceOptions): Promise<Chart> {
  return withIndex(repository, options, async (index) => {
    const offered = (await index.versionsOf(name)).map(({ version }) => version);
    const version = chooseVersion(offered, options, `${name} in ${index.url}`, index.hint);
    const args = [...index.flags, `--version=${version}`, `${index.name}/${name}`];
    return { ...(await pullChart(args, `${name}-${version}.tgz`, options)), repository: index.url };
  });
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
  if (!/^oci:\/\//i.test(repository)) return fetchFromIndex(repository, name, options);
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
