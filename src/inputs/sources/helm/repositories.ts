import { readFile } from "node:fs/promises";
import { STATUS_CODES } from "node:http";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import type { Environment } from "../../../core/primitives/index.js";
import { codeOf, InputError, messageOf } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { booleanAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { getFollowing } from "../../../io/http/request.js";
import { publicNameOf } from "../../../io/http/url.js";
import { helmConfigFolder } from "../../../io/oci/credentials.js";
import { readInputFile } from "../input/files.js";
import { readStream } from "../input/stream.js";
import { LIMITS } from "../limits.js";
import { documentsIn } from "../manifests.js";
import type { SourceOptions } from "../source.js";

export interface RepositoryLogin {
  username: string;
  password: string;
}

/** A repository with an index, and how to reach it. */
export interface ChartRepository {
  /** With its login, if it has one. */
  address: URL;
  /** What Helm's configuration calls it. */
  name?: string;
  /** Its entry there. */
  settings?: JsonObject;
}

export const bareUrl = (url: string): string => url.replace(/\/+$/, "");

export function withLogin(url: URL, login: RepositoryLogin | undefined): URL {
  if (!login?.username) return url;
  return Object.assign(new URL(url), {
    username: encodeURIComponent(login.username),
    password: encodeURIComponent(login.password),
  });
}

/** The repositories that `helm repo add` has stored. */
export async function readConfiguredRepositories(env: Environment = process.env): Promise<ChartRepository[]> {
  const file = env.HELM_REPOSITORY_CONFIG || join(helmConfigFolder(env), "repositories.yaml");
  const bytes = await readFile(file).catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT")
      throw new InputError(`cannot read Helm's repositories in ${file}: ${codeOf(error)}`);
  });
  const [document] = bytes ? documentsIn([{ file, bytes }]) : [];
  return objectsAt(document?.value, "repositories").flatMap((settings) => {
    const [name, url = "", username = "", password = ""] = ["name", "url", "username", "password"].map((key) =>
      stringAt(settings, key),
    );
    return URL.canParse(url) ? { name, settings, address: withLogin(new URL(url), { username, password }) } : [];
  });
}

async function tlsOf({ settings }: ChartRepository): Promise<ConnectionOptions> {
  const [ca, cert, key] = await Promise.all(
    ["caFile", "certFile", "keyFile"].map(async (field) => {
      const file = stringAt(settings, field);
      return file ? Buffer.from((await readInputFile(file)).bytes) : undefined;
    }),
  );
  return {
    ...(ca && { ca }),
    ...(cert && { cert, key }),
    rejectUnauthorized: !booleanAt(settings, "insecure_skip_tls_verify"),
  };
}

/**
 * A file that a repository offers. `bytes` is absent if it still has this ETag. As with Helm, a file on another host
 * gets the login only if the repository was added with `--pass-credentials`.
 */
export async function fetchFrom(
  repository: ChartRepository,
  path: string,
  { env, signal: given }: Pick<SourceOptions, "env" | "signal">,
  ifNoneMatch?: string,
): Promise<{ bytes?: Buffer; etag?: string }> {
  const { address, settings } = repository;
  const url = new URL(path, `${bareUrl(publicNameOf(address))}/`);
  if (url.origin === address.origin) url.search ||= address.search;
  if (url.origin === address.origin || booleanAt(settings, "pass_credentials_all"))
    Object.assign(url, { username: address.username, password: address.password });
  const signal = AbortSignal.any([AbortSignal.timeout(LIMITS.downloadMs), ...(given ? [given] : [])]);
  const options = { maxRedirects: LIMITS.redirects, env, signal, ifNoneMatch, tls: await tlsOf(repository) };
  try {
    return await getFollowing(url, options, async (response) => {
      const { statusCode = 0, headers } = response;
      if (statusCode === 304 && ifNoneMatch) return {};
      if (statusCode === 200)
        return { bytes: await readStream(response, publicNameOf(url), signal), etag: headers.etag };
      const hint = [401, 403].includes(statusCode)
        ? '. The login was refused: give one with "helm repo add NAME URL --username USER"'
        : "";
      throw new Error(`the server answered ${statusCode} ${STATUS_CODES[statusCode] ?? ""}${hint}`);
    });
  } catch (error) {
    given?.throwIfAborted();
    throw new InputError(
      `cannot read the repository ${bareUrl(publicNameOf(address))}: ${signal.aborted ? "it timed out" : messageOf(error) || codeOf(error)}`,
    );
  }
}
