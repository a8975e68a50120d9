import { FILES } from "./configuration.js";
import type { Command } from "./programs.js";

// Nothing can listen on port 0, and Go sends all but loopback addresses to the proxy. The egress selector closes
// webhooks, Services, pods and the node besides. No other variable is inherited.
const ENVIRONMENT = { HTTP_PROXY: "http://127.0.0.1:0", HTTPS_PROXY: "http://127.0.0.1:0", GOGC: "200" };

// Sockets in the private directory keep other users out. They are relative, since a socket's path is limited to about
// 100 bytes, and etcd insists that their names look like host:port.
const ETCD_URL = `unix://${FILES.etcdSocket}`;
const ETCD_PEER_URL = "unix://etcd-peer:0";

// By the names that every version knows.
const UNWANTED_CONTROLLERS = [
  // These would take the simulated node, which sends no heartbeat, for dead.
  "nodelifecycle",
  "podgc",
  // It deletes the directory of a released hostPath volume from the machine that it runs on. The node binds instead.
  "persistentvolume-binder",
  "attachdetach",
  "persistentvolume-expander",
];

function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

export function etcdCommand(path: string): Command {
  const args = flags({
    "data-dir": "etcd",
    "listen-client-urls": ETCD_URL,
    "advertise-client-urls": ETCD_URL,
    "listen-peer-urls": ETCD_PEER_URL,
    "initial-advertise-peer-urls": ETCD_PEER_URL,
    "initial-cluster": `default=${ETCD_PEER_URL}`,
    "enable-grpc-gateway": false,
    "heartbeat-interval": 20,
    "election-timeout": 100,
    logger: "zap",
    "log-level": "warn",
  });
  // As variables, these are ignored by a version that does not know them.
  const tolerated = {
    ETCD_UNSAFE_NO_FSYNC: "true",
    ...(process.arch === "arm64" && { ETCD_UNSUPPORTED_ARCH: "arm64" }),
  };
  return { name: "etcd", path, args, env: { ...ENVIRONMENT, ...tolerated } };
}

export function apiServerCommand(
  path: string,
  port: number,
  auditLog: string | undefined,
  callsWebhooks: boolean,
): Command {
  const webhooks = callsWebhooks ? [] : ["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"];
  const args = flags({
    "etcd-servers": ETCD_URL,
    "bind-address": "127.0.0.1",
    "advertise-address": "127.0.0.1",
    "secure-port": port,
    "cert-dir": ".",
    "anonymous-auth": false,
    "token-auth-file": FILES.tokens,
    "authorization-mode": "RBAC",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": FILES.serviceAccountKey,
    "service-account-signing-key-file": FILES.serviceAccountKey,
    "service-cluster-ip-range": "127.96.0.0/16",
    "endpoint-reconciler-type": "none",
    "egress-selector-config-file": FILES.egress,
    // Only the node lifecycle controller would lift the taint that the last of these puts on a new node.
    "disable-admission-plugins": [...webhooks, "TaintNodesByCondition"].join(","),
    // It then dials a pod's address, and not its Service's.
    "enable-aggregator-routing": callsWebhooks,
    "allow-privileged": true,
    profiling: false,
    ...(auditLog && { "audit-policy-file": FILES.auditPolicy, "audit-log-path": auditLog, "audit-log-maxsize": 4096 }),
  });
  return { name: "kube-apiserver", path, args, env: { ...ENVIRONMENT, ...(callsWebhooks && { NO_PROXY: ".svc" }) } };
}

const CONTROLLER_FLAGS = {
  kubeconfig: FILES.controllersKubeconfig,
  "secure-port": 0,
  "leader-elect": false,
  "kube-api-qps": 5000,
  "kube-api-burst": 10_000,
};

export function collectorCommand(path: string): Command {
  const args = flags({ ...CONTROLLER_FLAGS, controllers: "garbagecollector" });
  return { name: "early-collector", path, args, env: ENVIRONMENT, optional: true };
}

export function controllerManagerCommand(path: string): Command {
  const args = flags({
    ...CONTROLLER_FLAGS,
    controllers: ["*", ...UNWANTED_CONTROLLERS.map((name) => `-${name}`)].join(","),
    "root-ca-file": FILES.serverCertificate,
    "service-account-private-key-file": FILES.serviceAccountKey,
    "concurrent-namespace-syncs": 20,
    "concurrent-deployment-syncs": 10,
    "concurrent-replicaset-syncs": 10,
  });
  return { name: "kube-controller-manager", path, args, env: ENVIRONMENT };
}
