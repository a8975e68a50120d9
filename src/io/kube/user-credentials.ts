import { bearer, type CredentialSource, type Credentials, clientCertificate } from "./credentials.js";
import { execPlugin, type PluginSurroundings } from "./exec-plugin.js";
import type { KubeconfigEntry } from "./kubeconfig-entry.js";

/** The kubelet and certificate managers replace these files while a process runs. */
const REREAD_MS = 60_000;

const HEADER_FIELDS = ["token", "tokenFile", "username"];
const STORED_FIELDS = [...HEADER_FIELDS, "client-certificate", "client-certificate-data"];

async function readStored(user: KubeconfigEntry): Promise<Credentials> {
  const refuse = (problem: string): Error => user.error(problem);
  const token = (await user.file("tokenFile")) ?? user.text("token");
  const username = user.text("username");
  if (token !== undefined && username) throw refuse("a token and a username are both set; keep one");
  const basic = username && `Basic ${Buffer.from(`${username}:${user.text("password") ?? ""}`).toString("base64")}`;
  const pair = { cert: await user.pem("client-certificate"), key: await user.pem("client-key") };
  return {
    authorization: token === undefined ? basic : bearer(token, refuse),
    certificate: clientCertificate(pair, refuse),
  };
}

/** What the entry holds or names in files. A file that is caught halfway through a rotation keeps its last value. */
export async function storedCredentials(user: KubeconfigEntry): Promise<CredentialSource> {
  let last = await readStored(user);
  return async () => {
    last = await readStored(user).catch(() => last);
    return { ...last, expiresAt: Date.now() + REREAD_MS };
  };
}

/** As in kubectl, a client certificate is shown beside the provider's token. */
async function oidcCredentials(user: KubeconfigEntry, tokens: CredentialSource): Promise<CredentialSource> {
  const stored = await storedCredentials(user);
  return async (signal) => ({ ...(await stored(signal)), ...(await tokens(signal)) });
}

export async function credentialsOf(
  user: KubeconfigEntry,
  name: string,
  around: PluginSurroundings,
): Promise<CredentialSource> {
  const provider = user.child("auth-provider");
  // As in kubectl, what is stored wins over a provider or a plugin.
  if (provider?.text("name") === "oidc" && !user.child("exec") && !HEADER_FIELDS.some((field) => user.text(field)))
    return oidcCredentials(user, (await import("./oidc.js")).oidcProvider(provider, name, around.env));
  if (STORED_FIELDS.some((field) => user.text(field))) return storedCredentials(user);
  const exec = user.child("exec");
  if (exec) return execPlugin(exec, around);
  if (!provider) return storedCredentials(user);
  throw user.error(
    `the auth-provider "${provider.text("name") ?? ""}" is not supported, by kubectl either; ` +
      "use an exec plugin instead, such as kubelogin or gke-gcloud-auth-plugin",
  );
}
