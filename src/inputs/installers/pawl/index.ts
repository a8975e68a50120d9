import { releaseOf } from "../../../core/release/ownership/labels.js";
import type { Installer } from "../installer.js";

export const pawl: Installer = {
  tool: "pawl",
  title: "pawl",
  noun: "the pawl release",
  recognize: releaseOf,
  hasReleases: true,
  isExclusive: true,
  rollback: (commands, { name, namespace }) => (name ? commands.pawl(namespace, "rollback", name) : undefined),
};
