import { nameOf } from "../../core/k8s/object.js";
import type { ReleaseStatus, RevisionSummary } from "../../core/release/events.js";
import { countText, paragraphs, progressLine, waitsText } from "./progress-text.js";
import { type Painter, printable, printableLine, table, type Verbosity } from "./terminal-text.js";

function timeText(time: string): string {
  return `${time.slice(0, 19)}Z`;
}

export function statusText(status: ReleaseStatus, paint: Painter, verbosity?: Verbosity): string {
  const { name, namespace, version, revision, operation, state, message, waitingOn, startedAt, finishedAt } = status;
  const facts = table([
    ["Release:", `${name} in ${namespace}`],
    ["Version:", status.repository ? `${version}, from ${status.repository}` : version],
    ...(status.channel ? [["Channel:", status.channel]] : []),
    [
      "Revision:",
      `${revision} (${operation}, started ${timeText(startedAt)}${finishedAt ? `, ended ${timeText(finishedAt)}` : ""})`,
    ],
    ["State:", state],
    ["Progress:", countText(status)],
  ]);
  const resumption = state === "interrupted" || state === "failed" ? "Run the same command again to resume." : "";
  return paragraphs(
    facts,
    waitsText(
      state === "running" ? "Waiting on" : "Not done",
      waitingOn.length > 1 || state === "interrupted" ? waitingOn : [],
      paint,
      verbosity,
    ),
    ...waitingOn.map(({ object, log }) =>
      log ? `${paint("bold", `Log of ${printableLine(nameOf(object))}`)}\n${printable(log).replace(/^/gm, "  ")}` : "",
    ),
    waitsText("Not verified", status.notVerified, paint, verbosity),
    waitsText("Kept", status.kept, paint, verbosity),
    [state === "running" ? progressLine(status) : printableLine(message ?? ""), resumption].filter(Boolean).join("\n"),
  );
}

export function statusTable(statuses: readonly ReleaseStatus[]): string {
  return table([
    ["NAMESPACE", "NAME", "VERSION", "REVISION", "STATE", "DONE"],
    ...statuses.map((row) => [
      row.namespace,
      row.name,
      row.version,
      String(row.revision),
      row.state,
      `${row.done}/${row.total} (${row.percent}%)`,
    ]),
  ]);
}

export function historyTable(revisions: readonly RevisionSummary[]): string {
  return table([
    ["REVISION", "STARTED", "OPERATION", "VERSION", "STATE", "DONE", "MESSAGE"],
    ...revisions.map((row) => [
      String(row.revision),
      timeText(row.startedAt),
      row.operation,
      row.version,
      row.state,
      `${row.done}/${row.total}`,
      row.message ?? "",
    ]),
  ]);
}
