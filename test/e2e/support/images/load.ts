import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { RECIPES, type Recipe } from "./recipes.js";
import { RootFolder } from "./root-folder.js";

const run = promisify(execFile);

/** Packs `rootfs` in the folder as `docker save` would. */
async function writeArchive(image: string, folder: string, entrypoint: string): Promise<void> {
  await run("tar", ["-C", "rootfs", "--owner=0", "--group=0", "-cf", "layer.tar", "."], { cwd: folder });
  const hash = createHash("sha256");
  await pipeline(createReadStream(join(folder, "layer.tar")), hash);
  const config = {
    os: "linux",
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    rootfs: { type: "layers", diff_ids: [`sha256:${hash.digest("hex")}`] },
    config: { Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], Entrypoint: entrypoint ? [entrypoint] : [] },
  };
  const manifest = [{ Config: "config.json", RepoTags: [image], Layers: ["layer.tar"] }];
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  writeFileSync(join(folder, "manifest.json"), JSON.stringify(manifest));
  await run("tar", ["-cf", "image.tar", "manifest.json", "config.json", "layer.tar"], { cwd: folder });
}

async function loadImage(image: string, recipe: Recipe, command: string): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), "pawl-image-"));
  try {
    const root = new RootFolder(join(folder, "rootfs"));
    await recipe(root);
    if (command.includes("ARCHIVE")) await writeArchive(image, folder, root.entrypoint);
    const env = {
      ...process.env,
      IMAGE: image,
      ROOTFS: root.path,
      ENTRYPOINT: root.entrypoint,
      ARCHIVE: join(folder, "image.tar"),
    };
    await run("sh", ["-c", command], { env });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Builds every image and runs the shell command for each, with `IMAGE`, `ROOTFS`, `ENTRYPOINT` and, if it names it, `ARCHIVE`. */
export async function loadImages(command: string): Promise<void> {
  // The containers do not run as the owner of their files.
  const mask = process.umask(0o022);
  const results = await Promise.allSettled(
    Object.entries(RECIPES).map(([image, recipe]) => loadImage(image, recipe, command)),
  );
  process.umask(mask);
  for (const result of results) if (result.status === "rejected") throw result.reason;
}
