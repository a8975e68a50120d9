import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";
import { findProgram } from "./images/root-folder.js";
import { eventually } from "./site.js";

const run = promisify(execFile);

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** The Distribution registry on loopback, for the length of a test. */
export async function startRegistry() {
  const folder = mkdtempSync(join(tmpdir(), "pawl-registry-"));
  const host = `127.0.0.1:${await freePort()}`;
  const config = {
    version: 0.1,
    storage: { filesystem: { rootdirectory: join(folder, "store") } },
    http: { addr: host },
  };
  writeFileSync(join(folder, "config.yml"), JSON.stringify(config));
  const program = findProgram("docker-registry", "install docker-registry");
  const server = spawn(program, ["serve", join(folder, "config.yml")], { stdio: "ignore" });
  onTestFinished(() => {
    server.kill("SIGKILL");
    rmSync(folder, { recursive: true, force: true });
  });
  await eventually(() => fetch(`http://${host}/v2/`));

  return {
    cache: join(folder, "cache"),
    /** Makes an image of a folder's files, and returns its full name. */
    async push(name: string, files: string, labels: Record<string, string>): Promise<string> {
      const layout = join(mkdtempSync(join(folder, "image-")), "layout");
      const image = ["--image", `${layout}:one`];
      await run("umoci", ["init", "--layout", layout]);
      await run("umoci", ["new", ...image]);
      await run("umoci", ["insert", "--rootless", ...image, files, "/"]);
      await run("umoci", [
        "config",
        ...image,
        ...Object.entries(labels).flatMap((label) => ["--config.label", label.join("=")]),
      ]);
      await run("skopeo", [
        "--insecure-policy",
        "copy",
        "--dest-tls-verify=false",
        `oci:${layout}:one`,
        `docker://${host}/${name}`,
      ]);
      return `${host}/${name}`;
    },
  };
}
