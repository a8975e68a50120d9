import { execFile } from "node:child_process";
import { chmodSync, mkdtempSync, readFileSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { findProgram, type RootFolder } from "./root-folder.js";

async function outputOf(program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { maxBuffer: 2 ** 26 })).stdout.trim();
}

/** What the Dockerfile uses of Node's official image, at the same paths. That does not know the Dockerfile's user either. */
function addNode(root: RootFolder): void {
  const npm = dirname(dirname(realpathSync(findProgram("npm", "install Node.js"))));
  root.addProgram(process.execPath, "/usr/local/bin/node");
  root.copy(npm, "/usr/local/lib/node_modules/npm");
  root.link("../lib/node_modules/npm/bin/npm-cli.js", "/usr/local/bin/npm");
  root.link("/bin/busybox", "/usr/bin/env");
  writeFileSync(root.place("/etc/passwd"), "root:x:0:0::/root:/bin/sh\n");
}

/**
 * Builds a folder's Dockerfile with buildah, and leaves the image's files in `root`. Nothing is downloaded: the base
 * image is put together from this machine's Node, and npm installs from this machine's cache.
 */
export async function buildDockerfile(context: string, root: RootFolder): Promise<void> {
  const program = findProgram("buildah", "install buildah");
  const work = mkdtempSync(join(dirname(root.path), "build-"));
  const storage = [`--root=${work}/store`, `--runroot=${work}/run`, "--storage-driver=vfs"];
  const buildah = (...args: string[]) => outputOf(program, ...storage, ...args);
  const npmSetting = (name: string) => outputOf("npm", "config", "get", name);
  const [cache, registry] = await Promise.all([npmSetting("cache"), npmSetting("registry")]);
  const [, base] = /^FROM (\S+)/m.exec(readFileSync(join(context, "Dockerfile"), "utf8"))!;

  addNode(root);
  const container = await buildah("from", "scratch");
  await buildah("copy", "--quiet", container, root.path, "/");
  const env = {
    PATH: "/usr/local/bin:/usr/bin:/bin",
    npm_config_offline: "true",
    npm_config_cache: "/tmp/npm",
    // The cache files a package under the address that it came from.
    npm_config_registry: registry,
  };
  await buildah("config", ...Object.entries(env).map((entry) => `--env=${entry.join("=")}`), container);
  await buildah("commit", "--quiet", "--rm", container, base!);

  const [image, files] = ["localhost/built", join(work, "files")];
  const offline = ["--pull-never", "--isolation=chroot", `--volume=${cache}/_cacache:/tmp/npm/_cacache`];
  await buildah("build", ...offline, `--tag=${image}`, `--output=type=local,dest=${files}`, context);
  const { OCIv1 } = JSON.parse(await buildah("inspect", "--type=image", image));
  [root.entrypoint] = OCIv1.config.Entrypoint;
  rmSync(root.path, { recursive: true });
  renameSync(files, root.path);
  chmodSync(root.path, 0o755);
}
