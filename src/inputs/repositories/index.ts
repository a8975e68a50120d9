import { InputError } from "../../core/primitives/index.js";
import { helm } from "./helm/index.js";
import { olm } from "./olm/repository.js";
import type { PackageRef, PackageVersion, Repository, RepositoryOptions } from "./repository.js";

const REPOSITORIES: readonly Repository[] = [helm, olm];

/** The versions that a repository offers of a package, the newest first. */
export async function listVersions(ref: PackageRef, options: RepositoryOptions = {}): Promise<PackageVersion[]> {
  const repository = REPOSITORIES.find((each) => each.recognizes(ref));
  if (!repository) throw new InputError(`${ref.repository} is no kind of repository that pawl reads`);
  return repository.listVersions(ref, options);
}
