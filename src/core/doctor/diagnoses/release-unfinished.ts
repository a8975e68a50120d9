import { endsRelease } from "../../k8s/hooks.js";
import { fullNameOf } from "../../k8s/object.js";
import type { Commands } from "../../release/commands.js";
import type { ReleaseStatus } from "../../release/events.js";
import { releaseRef } from "../../release/release.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";

function adviceFor({ name, namespace, operation, state, revision }: ReleaseStatus, commands: Commands): RemedyLine[] {
  const first = state === "failed" ? "Remove the cause, and then run" : "Run";
  if (endsRelease(operation))
    return [`${first} it again, with the same flags:`, commands.pawl(namespace, operation, name)];
  if (operation === "rollback") return [`${first} it again:`, commands.pawl(namespace, "rollback", name)];
  return [
    `${first} "pawl apply ${name} SOURCE" with the same source: it resumes where it stopped.`,
    ...(operation === "upgrade" && revision > 1
      ? ["Or go back:", commands.pawl(namespace, "rollback", name)]
      : ["Or see what removing it would delete:", commands.pawl(namespace, "uninstall", name, "--dry-run")]),
  ];
}

function problemOf(status: ReleaseStatus, commands: Commands): Problem {
  const { name, namespace, operation, version, revision, state, done, total, message, waitingOn } = status;
  // Further lines may be a Job's log.
  const firstLine = (text: string | undefined): string | undefined => text?.split("\n")[0];
  return {
    rule: `release-${state}`,
    severity: "error",
    object: releaseRef({ name, namespace }),
    cause: `its ${operation} (${version}, revision ${revision}) ${state === "failed" ? "failed" : "was interrupted"} with ${done} of ${total} steps done`,
    evidence: [
      firstLine(message) ?? "no pawl holds its lock",
      // The message has the first.
      ...waitingOn
        .slice(state === "failed" ? 1 : 0, 3)
        .map(({ object, reason }) => `it waited on ${fullNameOf(object)}: ${firstLine(reason)}`),
    ],
    remedy: adviceFor(status, commands),
  };
}

export const releaseUnfinished: Diagnosis = async (context) => {
  const ids = await context.releases();
  const statuses = await Promise.all(
    ids.map(async (id) =>
      context.received(`the release ${id.name} in ${id.namespace}`, await context.cluster.release(id)),
    ),
  );
  return statuses.flatMap((status) =>
    status?.state === "failed" || status?.state === "interrupted" ? [problemOf(status, context.commands)] : [],
  );
};
