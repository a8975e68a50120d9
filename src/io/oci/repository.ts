import { DOCKER_HUB, type ImageRef } from "../../core/k8s/image.js";
import type { HttpRequest } from "../http/request.js";
import { isLoopback } from "../http/url.js";
import { type Answer, exchange, NotTlsError, unexpected, withRetries } from "./exchange.js";
import { Login } from "./login.js";
import { PULL_LIMITS, type PullOptions } from "./options.js";
import { PullError } from "./pull-error.js";

type Use<T> = (answer: Answer) => Promise<T>;

/** One repository of a registry: its scheme, its login and its retries. */
export class Repository {
  readonly #name: string;
  readonly #options: PullOptions;
  readonly #login: Login;
  readonly #host: string;
  readonly #authorizations = new Map<string, string>();
  #scheme = "https";

  constructor(image: ImageRef, options: PullOptions) {
    this.#name = image.repository;
    this.#options = options;
    this.#login = new Login(image, options);
    this.#host = image.registry === DOCKER_HUB ? `registry-1.${DOCKER_HUB}` : image.registry;
  }

  /** Asks for `manifests/...` or `blobs/...`. After a passing fault `use` is called again, from the start. */
  ask<T>(path: string, request: HttpRequest, use: Use<T>): Promise<T> {
    return withRetries(async () => {
      const url = this.#urlOf(path);
      try {
        return await this.#authorized(url, request, use);
      } catch (error) {
        if (!(error instanceof NotTlsError && isLoopback(url))) throw error;
        this.#scheme = "http";
        return this.#authorized(this.#urlOf(path), request, use);
      }
    }, this.#options.signal);
  }

  #urlOf(path: string): URL {
    return new URL(`${this.#scheme}://${this.#host}/v2/${this.#name}/${path}`);
  }

  /** A token may expire between two requests, so each request may log in once to each host on its way. */
  async #authorized<T>(url: URL, request: HttpRequest, use: Use<T>): Promise<T> {
    const signed = { ...request, authorizations: this.#authorizations };
    for (const loggedIn = new Set<string>(); ; ) {
      const outcome = await exchange(url, signed, this.#options, async (answer) => {
        if (answer.status === 200) return { result: await use(answer) };
        if (answer.status === 404) throw this.#absence(url);
        if (![401, 403].includes(answer.status)) throw unexpected(answer);
        return answer;
      });
      if ("result" in outcome) return outcome.result;
      const { origin } = outcome.url;
      const mayLogIn = !loggedIn.has(origin) && loggedIn.size <= PULL_LIMITS.redirects;
      const challenge = mayLogIn ? outcome.headers["www-authenticate"] : undefined;
      loggedIn.add(origin);
      this.#authorizations.set(origin, await this.#meet(challenge, outcome, origin === url.origin));
    }
  }

  /** A host that the registry redirected to gets no credentials, only a token that anyone may have. */
  async #meet(challenge: string | undefined, answer: Answer, isRegistry: boolean): Promise<string> {
    if (isRegistry) {
      if (challenge === undefined) throw await this.#login.refusal();
      return this.#login.answer(challenge, answer.url);
    }
    const token = challenge && (await this.#login.answerAnonymously(challenge, answer.url));
    if (token) return token;
    const problem = `${unexpected(answer).message}, and no credentials follow a redirect`;
    throw new PullError("denied", `${this.#host} redirects to another host: ${problem}`);
  }

  #absence(url: URL): PullError {
    const [section, reference] = url.pathname.split("/").slice(-2);
    if (section === "tags") return new PullError("absent", `${this.#host} has no repository ${this.#name}`);
    const what = section === "blobs" ? "blob" : reference?.includes(":") ? "manifest" : "tag";
    return new PullError("absent", `${this.#host} has no ${what} ${reference} in ${this.#name}`);
  }
}
