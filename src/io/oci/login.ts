import type { ImageRef } from "../../core/k8s/image.js";
import { stringAt } from "../../core/primitives/json.js";
import { type HttpRequest, maySendOn } from "../http/request.js";
import { type Credentials, credentialsFor } from "./credentials.js";
import { exchange, jsonOf, readDocument, unexpected } from "./exchange.js";
import type { PullOptions } from "./options.js";
import { PullError } from "./pull-error.js";

interface Found {
  credentials?: Credentials;
  /** Why there are none, if looking for them failed. */
  problem?: string;
}

function parameterOf(challenge: string, name: string): string | undefined {
  for (const [, key, quoted, bare] of challenge.matchAll(/(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))/g)) {
    if (key?.toLowerCase() === name) return quoted?.replace(/\\(.)/g, "$1") ?? bare;
  }
  return undefined;
}

function bearerIn(challenge: string): string | undefined {
  return /(?:^|,)\s*bearer\s(.*)/i.exec(challenge)?.[1];
}

function basic(credentials: Credentials | undefined): string | undefined {
  if (!credentials || "identityToken" in credentials) return undefined;
  return `Basic ${Buffer.from(`${credentials.username}:${credentials.password}`).toString("base64")}`;
}

function tokenRequest(realm: URL, query: Record<string, string>, credentials?: Credentials): [URL, HttpRequest] {
  if (credentials && "identityToken" in credentials) {
    const form = { ...query, grant_type: "refresh_token", client_id: "pawl", refresh_token: credentials.identityToken };
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    return [realm, { method: "POST", headers, body: new URLSearchParams(form).toString() }];
  }
  const url = new URL(realm);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  const authorization = basic(credentials);
  return [url, { headers: authorization ? { authorization } : {} }];
}

/** Answers one repository's challenges. Credentials are not looked up until the registry asks for them. */
export class Login {
  readonly #image: ImageRef;
  readonly #options: PullOptions;
  #found: Promise<Found> | undefined;

  constructor(image: ImageRef, options: PullOptions) {
    this.#image = image;
    this.#options = options;
  }

  /** The `Authorization` header that meets a `WWW-Authenticate` header. */
  async answer(challenge: string, registry: URL): Promise<string> {
    const { credentials } = await this.#lookUp();
    const bearer = bearerIn(challenge);
    const scope = `repository:${this.#image.repository}:pull`;
    const authorization =
      bearer === undefined ? basic(credentials) : await this.#token(bearer, registry, scope, credentials);
    if (authorization === undefined) throw await this.refusal();
    return authorization;
  }

  /** For the target of a redirect, where the repository may have another name. */
  async answerAnonymously(challenge: string, target: URL): Promise<string | undefined> {
    const bearer = bearerIn(challenge);
    if (bearer === undefined) return undefined;
    const name = /^\/v2\/(.+)\/(?:manifests|blobs|tags)\/[^/]+$/.exec(target.pathname)?.[1] ?? this.#image.repository;
    return this.#token(bearer, target, parameterOf(bearer, "scope") ?? `repository:${name}:pull`);
  }

  async refusal(): Promise<PullError> {
    const { credentials, problem = "none were found" } = await this.#lookUp();
    const what = credentials ? "refuses the credentials" : `wants credentials and ${problem}`;
    return new PullError("denied", `${this.#image.registry} ${what}; it may also have no such repository`);
  }

  #lookUp(): Promise<Found> {
    // A broken credential store must not stand between the user and a public image.
    return (this.#found ??= credentialsFor(this.#image, this.#options).then(
      (credentials) => ({ credentials }),
      (error: unknown) =>
        error instanceof PullError ? { problem: `none could be had (${error.message})` } : Promise.reject(error),
    ));
  }

  #token(challenge: string, registry: URL, scope: string, credentials?: Credentials): Promise<string | undefined> {
    const realm = URL.parse(parameterOf(challenge, "realm") ?? "");
    if (!realm || !maySendOn(registry, realm)) {
      throw new PullError("unsupported", `${registry.host} names a token service that is not an https URL`);
    }
    const service = parameterOf(challenge, "service");
    const query = { ...(service ? { service } : {}), scope };
    return exchange(...tokenRequest(realm, query, credentials), this.#options, async (answer) => {
      if ([400, 401, 403, 404].includes(answer.status)) return undefined;
      if (answer.status !== 200) throw unexpected(answer);
      const body = jsonOf(await readDocument(answer.body, "the token"));
      const token = stringAt(body, "token") || stringAt(body, "access_token") || "";
      if (!/^[!-~]+$/.test(token)) throw new PullError("unsupported", `${realm.host} sent no token`);
      return `Bearer ${token}`;
    });
  }
}
