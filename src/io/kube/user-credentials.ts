import { bearer, type CredentialSource, type Credentials, clientCertificate } from "./credentials.js";
import { execPlugin, type PluginSurroundings } from "./exec-plugin.js";
import type { KubeconfigEntry } from "./kubeconfig-entry.js";

/** The kubelet and certificate managers replace these files while a process runs. */
const REREAD_MS = 60_000;

const STORED_FIELDS = ["token", "tokenFile", "username", "client-certificate", "client-certificate-data"];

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

export async function credentialsOf(user: KubeconfigEntry, around: PluginSurroundings): Promise<CredentialSource> {
  // As in kubectl, what is stored wins over a plugin.
  if (STORED_FIELDS.some((field) => user.text(field))) return storedCredentials(user);
  const exec = user.child("exec");
  if (exec) return execPlugin(exec, around);
  const provider = user.child("auth-provider");
  if (!provider) return storedCredentials(user);
  throw user.error(
    `the auth-provider "${provider.text("name") ?? ""}" is not supported; ` +
      "use an exec plugin instead, such as kubelogin or gke-gcloud-auth-plugin",
  );
}
