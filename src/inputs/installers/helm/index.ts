import { type Installer, isManagedBy } from "../installer.js";
import { RELEASE_NAME, RELEASE_NAMESPACE } from "./marks.js";

export const helm: Installer = {
  tool: "helm",
  title: "Helm",
  noun: "the Helm release",
  recognize(live) {
    // `app.kubernetes.io/managed-by: Helm` proves nothing: `helm template` prints it too.
    const { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } = live.metadata.annotations ?? {};
    if (name) return { name, namespace };
    return isManagedBy(live, /^helm$/i) ? {} : undefined;
  },
  releaseNameOf: ({ metadata }) => metadata.annotations?.[RELEASE_NAME],
  packageOf: ({ metadata: { labels = {} } }) =>
    /^(.+?)-v?\d+\.\d+/.exec(labels["helm.sh/chart"] ?? labels.chart ?? "")?.[1],
  versionOf: ({ metadata: { labels = {} } }) =>
    /-(v?\d+\.\d+.*)/.exec(labels["helm.sh/chart"] ?? labels.chart ?? "")?.[1]?.replace("_", "+"),
  hasReleases: true,
  isExclusive: true,
  keepsList: true,
  prunes: true,
  prunesData: true,
  usesHelm: ({ name }) => name !== undefined,
  upgradeMethod: async (scene) =>
    scene.kind === "helm" ? (await import("./upgrade.js")).helmUpgrade(scene) : undefined,
  findInstalled: async (survey) => (await import("./installed.js")).findReleases(survey),
  listObjects: async (release, cluster) => (await import("./objects.js")).listObjects(release, cluster),
  rollback: (commands, { name, namespace }) => (name ? commands.helm(namespace, "rollback", name) : undefined),
  diagnose: async (context, earlier) => (await import("./pending.js")).helmPending(context, earlier),
};
