import { isInRegistry } from "../../sources/input/location.js";
import { openSource } from "../../sources/open.js";
import type { PackageRef, PackageVersion, Repository, RepositoryOptions } from "../repository.js";

async function listEntries(
  { repository, name }: PackageRef,
  options: RepositoryOptions,
): Promise<Omit<PackageVersion, "open">[]> {
  if (!isInRegistry(repository)) {
    const { openIndex } = await import("../../sources/helm/repository-index.js");
    return (await openIndex(repository, options))
      .entriesOf(name)
      .map((metadata) => ({ version: metadata.version, metadata }));
  }
  const { listTaggedVersions, pullOptionsOf } = await import("../../sources/input/image.js");
  const { newestFirst } = await import("../../sources/input/choose-version.js");
  const location = `${repository.replace(/\/+$/, "")}/${name}`;
  const tags = await listTaggedVersions(location.slice("oci://".length), pullOptionsOf(location, options));
  return newestFirst(tags).map((version) => ({ version }));
}

export const helm: Repository = {
  recognizes: ({ repository, isChart }) => isChart ?? /^https?:\/\//i.test(repository),
  async listVersions(ref, options) {
    return (await listEntries(ref, options)).map((entry) => ({
      ...entry,
      open: (more) => openSource(ref.name, { ...options, ...more, repo: ref.repository, chartVersion: entry.version }),
    }));
  },
};
