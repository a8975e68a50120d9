import { execFile, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { delimiter, join, relative, resolve } from "node:path";
import { isBefore, isRelease } from "../../core/k8s/kube-version.js";
import { codeOf, type Environment, InputError, listed, messageOf, PawlError } from "../../core/primitives/index.js";
import { cacheDirectory } from "../oci/cache-directory.js";
import { downloadRelease } from "./download.js";
import { tailOf } from "./programs.js";
import {
  type BinaryName,
  CONDA_PACKAGES,
  CONTROL_PLANE,
  OLDEST_MINOR,
  officialRelease,
  PINNED_MINOR,
  PINNED_SET,
  type ReleaseFile,
} from "./tools.js";

export type { BinaryName };

export interface BinariesOptions {
  /** Receives what is being installed. Standard error unless given. */
  log?: (line: string) => void;
  signal?: AbortSignal;
  /** `process.env` unless given. */
  env?: Environment;
  /** Passes over a program on `PATH` that is too old. */
  accepts?: (path: string) => boolean;
  /** Where to download a program from. Its project's official release unless given. */
  releaseOf?: (name: BinaryName) => ReleaseFile | undefined;
}

interface InstallOptions extends BinariesOptions {
  /** Others than the pinned ones. */
  packages?: string[];
  /** The cache's folder for those. */
  set?: string;
}

type ControlPlane = Record<(typeof CONTROL_PLANE)[number], string>;

const VERSION_TIMEOUT_MS = 60_000;

/** One way to put programs into `PREFIX/bin`. */
interface Installer {
  source: string;
  install(names: readonly BinaryName[], prefix: string): Promise<void>;
}

function isExecutable(path: string): boolean {
  try {
    fs.accessSync(path, fs.constants.X_OK);
    return fs.statSync(path).isFile();
  } catch {
    return false;
  }
}

function findIn(directories: readonly string[], name: string, accepts?: (path: string) => boolean): string | undefined {
  return directories
    .map((directory) => resolve(directory, name))
    .find((path) => isExecutable(path) && (accepts?.(path) ?? true));
}

function foldersOfPath(env: Environment): string[] {
  return (env.PATH ?? "").split(delimiter).filter((folder) => folder !== "");
}

function condaInstaller(tool: string, { env, signal, packages: given }: InstallOptions): Installer {
  return {
    source: `conda-forge with ${tool}`,
    install: (names, prefix) =>
      new Promise((done, fail) => {
        const packages = new Set(given ?? names.map((name) => CONDA_PACKAGES[name]));
        const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "-c", "conda-forge"];
        execFile(tool, [...args, ...packages], { env, signal, maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
          if (error) fail(new PawlError(`it failed:\n${tailOf(stdout + stderr || error.message, 8)}`));
          else done();
        });
      }),
  };
}

function releaseInstaller({ releaseOf = officialRelease, env, signal, log }: BinariesOptions): Installer {
  return {
    source: "the official releases",
    async install(names, prefix) {
      const downloads = names.map((name) => {
        const release = releaseOf(name);
        if (!release) throw new PawlError(`there is none of ${name} for ${process.platform} on ${process.arch}`);
        return { name, release };
      });
      fs.mkdirSync(join(prefix, "bin"), { recursive: true });
      for (const { name, release } of downloads) {
        log?.(`Downloading ${release.url}`);
        await downloadRelease(release, join(prefix, "bin", name), { env, signal });
      }
    },
  };
}

/** False if another install came first. */
function publish(program: string, links: string, name: string): boolean {
  const link = join(links, name);
  const isBroken = fs.lstatSync(link, { throwIfNoEntry: false }) !== undefined && !isExecutable(link);
  if (isBroken) fs.rmSync(link, { force: true });
  try {
    fs.symlinkSync(relative(links, program), link);
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
}

/**
 * Each install fills a folder of its own, and a program appears only as a link to a finished one. So no lock is needed,
 * and a conda environment is never moved.
 */
async function installWith(installer: Installer, names: readonly BinaryName[], links: string): Promise<void> {
  const folder = fs.mkdtempSync(`${links}.install-`);
  const programOf = (name: string): string => join(folder, "prefix", "bin", name);
  let isUsed = false;
  try {
    await installer.install(names, join(folder, "prefix"));
    const absent = names.filter((name) => !isExecutable(programOf(name)));
    if (absent.length > 0) throw new PawlError(`it did not provide ${listed(absent, 5)}`);
    for (const name of names) isUsed = publish(programOf(name), links, name) || isUsed;
  } finally {
    if (!isUsed) fs.rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function install(
  names: readonly BinaryName[],
  links: string,
  path: string[],
  options: InstallOptions,
): Promise<void> {
  try {
    fs.mkdirSync(links, { recursive: true });
  } catch (error) {
    throw new InputError(`cannot make pawl's cache (${messageOf(error)}); set PAWL_CACHE_DIR to a writable folder`);
  }
  const tools = ["micromamba", "mamba", "conda"].flatMap((tool) => findIn(path, tool) ?? []);
  const failures: string[] = [];
  for (const installer of [...tools.map((tool) => condaInstaller(tool, options)), releaseInstaller(options)]) {
    options.log?.(`Installing ${listed(names, 5)} from ${installer.source}, into ${links}`);
    try {
      return await installWith(installer, names, links);
    } catch (error) {
      options.signal?.throwIfAborted();
      failures.push(`From ${installer.source}: ${messageOf(error)}`);
    }
  }
  const remedy = `${tools.length === 0 ? "Install micromamba, or set" : "Set"} PAWL_K8S_BIN to a folder with the programs.`;
  throw new PawlError([`cannot install ${listed(names, 5)}.`, ...failures, remedy].join("\n"));
}

async function findOrInstall<Name extends BinaryName>(
  names: readonly Name[],
  options: InstallOptions,
): Promise<Record<Name, string>> {
  const { env = process.env, log = (line: string): void => void process.stderr.write(`${line}\n`) } = options;
  const chosen = env.PAWL_K8S_BIN ? [env.PAWL_K8S_BIN] : [];
  if (chosen.some((folder) => !fs.existsSync(`${folder}/`))) {
    throw new InputError(`PAWL_K8S_BIN is ${env.PAWL_K8S_BIN}, which is not a folder`);
  }
  const path = foldersOfPath(env);
  const links = join(cacheDirectory(env), options.set ?? PINNED_SET);
  const find = (name: Name): string | undefined => findIn([...chosen, ...path, links], name, options.accepts);

  const missing = names.filter((name) => find(name) === undefined);
  if (missing.length > 0) await install(missing, links, path, { ...options, env, log });
  return Object.fromEntries(names.map((name) => [name, find(name) ?? join(links, name)])) as Record<Name, string>;
}

/** The absolute path of each program: from `PAWL_K8S_BIN`, `PATH` or the cache, into which it is installed if need be. */
export function ensureBinaries<Name extends BinaryName>(
  names: readonly Name[],
  options: BinariesOptions = {},
): Promise<Record<Name, string>> {
  return findOrInstall(names, options);
}

function reportsVersion(program: string, version: string): boolean {
  const { stdout } = spawnSync(program, ["--version"], { encoding: "utf8", timeout: VERSION_TIMEOUT_MS });
  return isRelease(/v(\S+)/.exec(stdout ?? "")?.[1], version);
}

/** The control plane of a version such as `1.31` or `1.31.4`. Programs of any other version are passed over. */
export async function ensureControlPlaneOf(version: string, options: BinariesOptions): Promise<ControlPlane> {
  if (isBefore(version, OLDEST_MINOR))
    throw new InputError(`the sandbox runs Kubernetes ${OLDEST_MINOR} or later, and not ${version}`);
  // A minor version's first release is the only one that is known to exist.
  const published = version.split(".").length === 2 ? `${version}.0` : version;
  const source = {
    set: `kubernetes-${version}`,
    packages: [`kubernetes-server=${version}`],
    releaseOf: (name: BinaryName) => officialRelease(name, process.platform, process.arch, published),
  };
  const servers = await findOrInstall(["kube-apiserver", "kube-controller-manager"], {
    ...(version !== PINNED_MINOR && source),
    ...options,
    accepts: (program) => reportsVersion(program, version),
  });
  return { ...(await ensureBinaries(["etcd"], options)), ...servers };
}

/** The control plane of a minor version such as `1.31`, where conda-forge has it. Otherwise it is the usual one. */
export async function ensureControlPlane(minor: string | undefined, options: BinariesOptions): Promise<ControlPlane> {
  const { env = process.env, signal } = options;
  if (minor === undefined || minor === PINNED_MINOR || env.PAWL_K8S_BIN) return ensureBinaries(CONTROL_PLANE, options);
  try {
    return await ensureControlPlaneOf(minor, { ...options, releaseOf: () => undefined });
  } catch (error) {
    if (signal?.aborted || !(error instanceof PawlError)) throw error;
    return ensureBinaries(CONTROL_PLANE, options);
  }
}
