import { spawnSync } from "node:child_process";
import { PawlError } from "../../core/primitives/index.js";

/** The programs that confine a container. */
export interface Runner {
  bwrap: string;
  nsenter: string;
}

/** Overlays came in 0.11. */
export function isRecentBubblewrap(path: string): boolean {
  const { stdout } = spawnSync(path, ["--version"], { encoding: "utf8", env: {} });
  const [, major = "0", minor = "0"] = /(\d+)\.(\d+)/.exec(stdout ?? "") ?? [];
  return Number(major) > 0 || Number(minor) >= 11;
}

const NEVER_UNCONFINED = "Pawl never runs an operator unconfined.";

export function requireLinux(platform: string = process.platform): void {
  if (platform === "linux") return;
  throw new PawlError(
    `a rehearsal needs Linux, whose namespaces confine the operator. Run pawl in a Linux virtual machine, such as Lima's or WSL 2. ${NEVER_UNCONFINED}`,
  );
}

export function confinementError({ bwrap }: Runner, output: string): PawlError {
  return new PawlError(
    [
      `this machine does not let bubblewrap confine a container: ${output.trim()}`,
      "It needs Linux 5.11 or later, and user namespaces.",
      `  On Ubuntu 24.04 and later, give ${bwrap} an AppArmor profile with "userns,", or run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`,
      "  Elsewhere, user.max_user_namespaces must be above 0, and kernel.unprivileged_userns_clone 1 where it exists.",
      "  In a container, it must be privileged.",
      NEVER_UNCONFINED,
    ].join("\n"),
  );
}
