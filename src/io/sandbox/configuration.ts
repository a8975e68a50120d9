import { generateKeyPairSync, randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** Files in the control plane's working directory. */
export const FILES = {
  etcdSocket: "etcd-client:0",
  serviceAccountKey: "service-accounts.key",
  tokens: "tokens.csv",
  egress: "egress.json",
  // Only a copy has this socket. Its name is for whoever reads the error of `kubectl logs` or of a conversion webhook.
  egressSocket: "no-container-runs-in-the-sandbox",
  auditPolicy: "audit-policy.json",
  serverCertificate: "apiserver.crt",
  serverKey: "apiserver.key",
  controllersKubeconfig: "controllers.kubeconfig",
  nodeKubeconfig: "node.kubeconfig",
} as const;

const USERS = { admin: "admin", controllers: "system:kube-controller-manager", node: "system:pawl-sandbox" } as const;

export type Tokens = Record<keyof typeof USERS, string>;

/** A webhook that is registered by URL goes through `controlplane`. One that a copy brings must not reach loopback. */
function egressOf(isCopy: boolean): object {
  return {
    apiVersion: "apiserver.k8s.io/v1beta1",
    kind: "EgressSelectorConfiguration",
    egressSelections: ["cluster", ...(isCopy ? ["controlplane"] : [])].map((name) => ({
      name,
      connection: { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: FILES.egressSocket } } },
    })),
  };
}

const USERS_RULES = [
  { level: "None", users: [USERS.controllers, USERS.node, "system:apiserver", "system:aggregator"] },
  { level: "Metadata" },
];

const PODS = { userGroups: ["system:serviceaccounts"] };
const PODS_RULES = [
  {
    ...PODS,
    level: "RequestResponse",
    resources: [{ group: "authorization.k8s.io", resources: ["selfsubjectaccessreviews"] }],
  },
  { ...PODS, level: "Metadata" },
];

/** Writes what the API server reads at its start, with new secrets. A copy audits only its pods. */
export function writeConfiguration(workDirectory: string, isCopy: boolean): Tokens {
  const write = (name: string, text: string | Buffer): void =>
    writeFileSync(join(workDirectory, name), text, { mode: 0o600 });
  const token = (): string => randomBytes(24).toString("hex");
  const tokens = { admin: token(), controllers: token(), node: token() };
  const holders = ["admin", "controllers", "node"] as const;
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });

  write(
    FILES.tokens,
    holders.map((holder) => `${tokens[holder]},${USERS[holder]},${holder},system:masters\n`).join(""),
  );
  write(FILES.serviceAccountKey, privateKey.export({ type: "sec1", format: "pem" }));
  write(FILES.egress, JSON.stringify(egressOf(isCopy)));
  const policy = { apiVersion: "audit.k8s.io/v1", kind: "Policy", omitStages: ["RequestReceived"] };
  write(FILES.auditPolicy, JSON.stringify({ ...policy, rules: isCopy ? PODS_RULES : USERS_RULES }));
  return tokens;
}

/** The file is self-contained, so a copy of it works too. */
export function writeKubeconfig(path: string, access: { server: string; authority: Buffer; token: string }): void {
  const name = "pawl-sandbox";
  const cluster = { server: access.server, "certificate-authority-data": access.authority.toString("base64") };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster }],
    users: [{ name, user: { token: access.token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
  writeFileSync(path, `${JSON.stringify(kubeconfig, undefined, 2)}\n`, { mode: 0o600 });
}
