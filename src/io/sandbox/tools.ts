/** The programs that pawl can install, and the versions that it pins. */

export const CONTROL_PLANE = ["etcd", "kube-apiserver", "kube-controller-manager"] as const;

export type BinaryName = (typeof CONTROL_PLANE)[number] | "kubectl" | "helm" | "helmfile" | "bwrap" | "nsenter";

const KUBERNETES = "1.34.3";
export const PINNED_MINOR = "1.34";
/** The oldest whose programs take the sandbox's flags. */
export const OLDEST_MINOR = "1.24";
const ETCD = "3.5.24";
const HELM = "4.2.0";

/** The cache's folder of programs. A change of pins changes it, so that an older install is not mistaken for this. */
export const PINNED_SET = `kubernetes-${KUBERNETES}-etcd-${ETCD}-helm-${HELM}`;

// conda-forge does not build every patch release for every platform.
export const CONDA_PACKAGES: Record<BinaryName, string> = {
  etcd: "etcd>=3.4.16,<3.7",
  "kube-apiserver": "kubernetes-server=1.34",
  "kube-controller-manager": "kubernetes-server=1.34",
  kubectl: "kubernetes-client=1.34",
  helm: "kubernetes-helm=4.2",
  helmfile: "helmfile>=1,<2",
  bwrap: "bubblewrap>=0.11",
  nsenter: "util-linux",
};

export interface ReleaseFile {
  url: string;
  /** A bare SHA-256, or lines as `sha256sum` prints them. */
  checksumUrl: string;
  /** The program's path inside the file, if that is a gzipped tar archive. */
  member?: string;
}

const ARCHITECTURES: Partial<Record<string, string>> = { x64: "amd64", arm64: "arm64", s390x: "s390x" };

/** Undefined where the project publishes none that pawl can use: Kubernetes builds its servers for Linux alone. */
export function officialRelease(
  name: BinaryName,
  os: string = process.platform,
  nodeArchitecture: string = process.arch,
  kubernetes: string = KUBERNETES,
): ReleaseFile | undefined {
  const architecture = ARCHITECTURES[nodeArchitecture];
  const isClient = name === "kubectl" || name === "helm";
  if (name === "helmfile" || name === "bwrap" || name === "nsenter") return undefined;
  if (!architecture || !(os === "linux" || (os === "darwin" && isClient))) return undefined;
  if (name === "etcd") {
    const release = `https://github.com/etcd-io/etcd/releases/download/v${ETCD}`;
    const folder = `etcd-v${ETCD}-${os}-${architecture}`;
    return { url: `${release}/${folder}.tar.gz`, checksumUrl: `${release}/SHA256SUMS`, member: `${folder}/etcd` };
  }
  if (name === "helm") {
    const url = `https://get.helm.sh/helm-v${HELM}-${os}-${architecture}.tar.gz`;
    return { url, checksumUrl: `${url}.sha256sum`, member: `${os}-${architecture}/helm` };
  }
  const url = `https://dl.k8s.io/release/v${kubernetes}/bin/${os}/${architecture}/${name}`;
  return { url, checksumUrl: `${url}.sha256` };
}
