import { writeFile } from "node:fs/promises";
import { ClusterAccessError, type Environment, PawlError, parseJson } from "../../core/primitives/index.js";
import { numberAt } from "../../core/primitives/json.js";
import { linkSignals } from "../http/abort.js";
import { maySendOn } from "../http/request.js";
import { publicNameOf } from "../http/url.js";
import { bearer, type CredentialSource, type Credentials } from "./credentials.js";
import { describeFileError, type KubeconfigEntry } from "./kubeconfig-entry.js";
import { type OidcClient, type OidcTokens, refreshTokens } from "./oidc-issuer.js";
import { readLogin, whileLocked, withTokens } from "./oidc-storage.js";

/** kubectl's allowance for clocks that differ. */
const EXPIRES_EARLY_MS = 10_000;
const ISSUER_LIMIT_MS = 30_000;
const TRIAL_TOKENS: OidcTokens = { "id-token": "id", "refresh-token": "refresh" };

function credentialsFrom(token: string, refuse: (problem: string) => Error): Credentials & { expiresAt: number } {
  const parts = token.split(".");
  let claims: unknown;
  try {
    claims = parts.length === 3 ? parseJson(Buffer.from(parts[1] ?? "", "base64url").toString()) : undefined;
  } catch {
    // Refused below, without the parser's quotation.
  }
  if (claims === undefined) throw refuse("the id-token is not a JWT");
  return { authorization: bearer(token, refuse), expiresAt: (numberAt(claims, "exp") ?? 0) * 1000 - EXPIRES_EARLY_MS };
}

function unexpiredIn(config: KubeconfigEntry): Credentials | undefined {
  const token = config.text("id-token");
  const credentials = token ? credentialsFrom(token, (problem) => config.error(problem)) : undefined;
  return credentials && Date.now() < credentials.expiresAt ? credentials : undefined;
}

function clientOf(config: KubeconfigEntry): OidcClient {
  const [issuer, id] = [URL.parse(config.text("idp-issuer-url") ?? ""), config.text("client-id")];
  if (!issuer) throw config.error("idp-issuer-url is missing, or is not a URL");
  if (!id) throw config.error("it has no client-id");
  return { issuer, id, secret: config.text("client-secret") };
}

async function askIssuer(config: KubeconfigEntry, env: Environment, closed: AbortSignal): Promise<OidcTokens> {
  const client = clientOf(config);
  const refuse = (problem: string): Error =>
    new ClusterAccessError(`cannot refresh the OIDC id-token at ${publicNameOf(client.issuer)}: ${problem}`);
  if (!maySendOn(client.issuer, client.issuer)) throw refuse("a refresh-token is sent only over https");
  const tls = { ca: await config.pem("idp-certificate-authority") };
  const { signal, unlink } = linkSignals(closed, AbortSignal.timeout(ISSUER_LIMIT_MS));
  try {
    return await refreshTokens(client, config.text("refresh-token") ?? "", { env, signal, tls }, refuse);
  } finally {
    unlink();
  }
}

/**
 * An issuer may take each refresh token only once, so new tokens that are not saved would log kubectl out. The issuer is
 * therefore asked only when they can be.
 */
function refresh(file: string, user: string, env: Environment, signal: AbortSignal): Promise<Credentials> {
  return whileLocked(file, signal, async () => {
    const stored = await readLogin(file, user);
    const unexpired = unexpiredIn(stored.config);
    if (unexpired) return unexpired;
    if (!withTokens(stored, user, TRIAL_TOKENS)) throw new Error("its tokens are not written as plain fields");
    const tokens = await askIssuer(stored.config, env, signal);
    const credentials = credentialsFrom(
      tokens["id-token"],
      (problem) => new ClusterAccessError(`the OIDC issuer's answer cannot be used: ${problem}`),
    );
    // Read again, since an editor takes no lock.
    const text = withTokens(await readLogin(file, user), user, tokens);
    if (text === undefined) throw new Error("it has changed meanwhile");
    // In place, as kubectl writes it, which keeps its mode and any link to it.
    await writeFile(file, text);
    return credentials;
  });
}

/** A user's `auth-provider` named `oidc`: its id-token while that lasts, and then a new one for its refresh-token. */
export function oidcProvider(provider: KubeconfigEntry, user: string, env: Environment): CredentialSource {
  const first = provider.child("config");
  if (!first) throw provider.error("it has no config");
  clientOf(first);
  const file = first.path;
  return async (signal) => {
    const config = (await readLogin(file, user).catch(() => undefined))?.config ?? first;
    const unexpired = unexpiredIn(config);
    if (unexpired) return unexpired;
    const expired = `the OIDC id-token of user "${user}" is missing or has expired`;
    if (!config.text("refresh-token"))
      throw new ClusterAccessError(`${expired}, and there is no refresh-token; log in again`);
    return refresh(file, user, env, signal).catch((error: unknown) => {
      if (error instanceof PawlError) throw error;
      throw new ClusterAccessError(`${expired}, and a new one cannot be saved in ${file}: ${describeFileError(error)}`);
    });
  };
}
