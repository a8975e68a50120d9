import { spawn } from "node:child_process";
import { createReadStream } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { DOCKER_HUB, type ImageRef } from "../../core/k8s/image.js";
import { codeOf, decodeText, type Environment } from "../../core/primitives/index.js";
import { isJsonObject, objectAt, stringAt } from "../../core/primitives/json.js";
import { onEnd } from "../http/program.js";
import { jsonOf } from "./exchange.js";
import { PULL_LIMITS, type PullOptions } from "./options.js";
import { overLimit, PullError } from "./pull-error.js";

export type Credentials = { username: string; password: string } | { identityToken: string };

/** The name under which `docker login` files Docker Hub. */
const DOCKER_HUB_SERVER = "https://index.docker.io/v1/";

export function helmConfigFolder(env: Environment): string {
  const home = env.HOME || homedir();
  const base = { darwin: join(home, "Library", "Preferences"), win32: env.APPDATA }[String(process.platform)];
  return env.HELM_CONFIG_HOME || join(env.XDG_CONFIG_HOME || base || join(home, ".config"), "helm");
}

function helmConfigFile(env: Environment): string {
  return env.HELM_REGISTRY_CONFIG || join(helmConfigFolder(env), "registry", "config.json");
}

function containerConfigFiles(env: Environment): string[] {
  if (env.REGISTRY_AUTH_FILE) return [env.REGISTRY_AUTH_FILE];
  if (env.DOCKER_CONFIG) return [join(env.DOCKER_CONFIG, "config.json")];
  const home = env.HOME || homedir();
  const podmanFolders = [env.XDG_RUNTIME_DIR, env.XDG_CONFIG_HOME || join(home, ".config")];
  return [
    join(home, ".docker", "config.json"),
    ...podmanFolders.flatMap((folder) => (folder ? [join(folder, "containers", "auth.json")] : [])),
  ];
}

async function readConfig(file: string): Promise<unknown> {
  let text: string;
  try {
    const bytes = await buffer(createReadStream(file, { end: PULL_LIMITS.documentBytes }));
    if (bytes.length > PULL_LIMITS.documentBytes) throw overLimit(file, PULL_LIMITS.documentBytes);
    text = decodeText(bytes, file);
  } catch (error) {
    if (error instanceof PullError) throw error;
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw new PullError("denied", `cannot read the credentials in ${file}: ${codeOf(error) ?? "it is not text"}`);
  }
  const config = text.trim() === "" ? {} : jsonOf(Buffer.from(text));
  if (!isJsonObject(config))
    throw new PullError("denied", `cannot read the credentials in ${file}: it is not a JSON object`);
  return config;
}

/** A key is a URL, whose path means nothing, or a host with an optional repository prefix. */
function scopeOf(key: string): string {
  const scope = /^https?:\/\/([^/]*)/.exec(key)?.[1] ?? key.replace(/\/+$/, "");
  return scope.toLowerCase().replace(/^(?:index|registry-1)\.docker\.io(?=\/|$)/, DOCKER_HUB);
}

/** The entries that cover the image, the most specific first. */
function entriesFor(image: ImageRef, config: unknown, section: string): unknown[] {
  return Object.entries(objectAt(config, section) ?? {})
    .map(([key, entry]) => ({ scope: scopeOf(key), entry }))
    .filter(({ scope }) => `${image.registry}/${image.repository}/`.startsWith(`${scope}/`))
    .sort((a, b) => b.scope.length - a.scope.length)
    .map(({ entry }) => entry);
}

function storedIn(entry: unknown): Credentials | undefined {
  const identityToken = stringAt(entry, "identitytoken");
  if (identityToken) return { identityToken };
  const pair = Buffer.from(stringAt(entry, "auth") ?? "", "base64").toString();
  const [, username = stringAt(entry, "username"), password = stringAt(entry, "password")] =
    /^([^:]*):(.*?)\r?\n?$/s.exec(pair) ?? [];
  return username === undefined || !password ? undefined : { username, password };
}

function askHelper(helper: string, image: ImageRef, { env, signal }: PullOptions): Promise<Credentials | undefined> {
  const program = `docker-credential-${helper}`;
  if (!/^[\w.-]+$/.test(helper))
    throw new PullError("denied", `${JSON.stringify(helper)} is not the name of a credential helper`);
  return new Promise((resolve, reject) => {
    const child = spawn(program, ["get"], {
      env,
      signal,
      timeout: PULL_LIMITS.credentialHelperMs,
      stdio: ["pipe", "pipe", "ignore"],
    });
    // What it printed is left out, since that may hold the secret.
    const fail = (error?: unknown): void =>
      reject(new PullError("denied", `${program} ${codeOf(error) === "ENOENT" ? "is not installed" : "failed"}`));
    let output = Buffer.alloc(0);
    // The timeout of `spawn` ends with the helper, and its child may hold the pipe in silence.
    setTimeout(() => child.stdout.destroy(), PULL_LIMITS.credentialHelperMs).unref();
    child.on("error", fail).stdout.on("data", (chunk: Buffer) => {
      output = Buffer.concat([output, chunk]);
      if (output.length > PULL_LIMITS.documentBytes) child.stdout.destroy();
    });
    onEnd(child, (status) => {
      const answer = status === 0 ? jsonOf(output) : undefined;
      const [username = "", secret] = [stringAt(answer, "Username"), stringAt(answer, "Secret")];
      if (secret) resolve(username === "<token>" ? { identityToken: secret } : { username, password: secret });
      else if (isJsonObject(answer) || /credentials not found/i.test(output.toString())) resolve(undefined);
      else fail();
    });
    // A helper that exits without reading is checked by its exit status.
    child.stdin.on("error", () => {}).end(image.registry === DOCKER_HUB ? DOCKER_HUB_SERVER : image.registry);
  });
}

/** What `helm registry login`, `docker login` or `podman login` left for this image's registry. */
export async function credentialsFor(image: ImageRef, options: PullOptions): Promise<Credentials | undefined> {
  for (const given of options.dockerConfigs ?? []) {
    // The older `.dockercfg` is the map of `auths` alone.
    const found = entriesFor(image, { auths: objectAt(given, "auths") ?? given }, "auths")
      .map(storedIn)
      .find(Boolean);
    if (found) return found;
  }
  const env = options.env ?? process.env;
  for (const file of [helmConfigFile(env), ...containerConfigFiles(env)]) {
    const config = await readConfig(file);
    const helper = stringAt(entriesFor(image, config, "credHelpers"), 0) ?? stringAt(config, "credsStore");
    const found =
      (helper ? await askHelper(helper, image, options) : undefined) ??
      entriesFor(image, config, "auths").map(storedIn).find(Boolean);
    if (found) return found;
  }
  return undefined;
}
