import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { fullNameOf } from "../../../core/k8s/object.js";
import { formatOrigin } from "../../../core/primitives/errors.js";
import { counted } from "../../../core/primitives/wording.js";
import type { Finding, NotChecked, Severity, Verdict } from "../../../core/release/finding.js";
import { adviceOf, labelOf } from "../../report/findings-text.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { Empty } from "./frame.js";
import { Paged } from "./lists.js";
import { Badge, ObjectName } from "./marks.js";
import { matches } from "./search.js";

export const VERDICT_TONES: Record<Verdict, Tone> = { pass: "good", warn: "warn", block: "bad" };

export const SEVERITIES: Record<Severity, { tone: Tone; sign?: string; noun: string }> = {
  error: { tone: "bad", noun: "error" },
  warning: { tone: "warn", noun: "warning" },
  info: { tone: "busy", sign: "•", noun: "note" },
};

/** All that a finding's card shows. */
export function findingWords(finding: Finding): string {
  const { severity, rule, object, path, message, origin } = finding;
  const facts = [
    path && `Field ${path}`,
    "Remedy",
    ...adviceOf(finding, ""),
    origin && `Origin ${formatOrigin(origin)}`,
  ];
  return [labelOf(finding), SEVERITIES[severity].noun, rule, fullNameOf(object), message, ...facts].join(" ");
}

export function findingMatches(query: string, finding: Finding): boolean {
  return query === "" || matches(query, findingWords(finding));
}

/** A remedy indents its commands and YAML. */
function withCode(text: string): (VNode | string)[] {
  return text.split(/(?<=\n)/).map((line) => (line.startsWith("  ") ? <code>{line}</code> : line));
}

function FindingCard({ finding }: { finding: Finding }): VNode {
  const { severity, rule, object, path, message, origin } = finding;
  const { tone, sign } = SEVERITIES[severity];
  const advice = adviceOf(finding, "").join("\n");
  const facts = { Field: path, Remedy: advice, Origin: origin && formatOrigin(origin) };
  return (
    <article class={`card finding ${tone}`}>
      <h3>
        <Badge tone={tone} sign={sign}>
          {labelOf(finding)}
        </Badge>{" "}
        <ObjectName object={object} /> <span class="soft">{rule}</span>
      </h3>
      <p class="prose">{message}</p>
      <dl>
        {Object.entries(facts).map(
          ([term, text]) =>
            text && (
              <>
                <dt>{term}</dt>
                <dd class="prose">{term === "Remedy" ? withCode(text) : <code>{text}</code>}</dd>
              </>
            ),
        )}
      </dl>
    </article>
  );
}

export function Findings({ findings, query = "" }: { findings: readonly Finding[]; query?: string }): VNode {
  const [hidden, setHidden] = useState<readonly string[]>([]);
  if (findings.length === 0) return <Empty>No findings.</Empty>;
  const filters = Object.entries(SEVERITIES)
    .map(([severity, { noun }]) => ({
      severity,
      noun,
      count: findings.filter((each) => each.severity === severity).length,
    }))
    .filter(({ count }) => count > 0);
  const toggle = (severity: string): void =>
    setHidden(hidden.includes(severity) ? hidden.filter((each) => each !== severity) : [...hidden, severity]);
  const isFiltered = filters.length > 1;
  const shown = findings.filter(
    (each) => !(isFiltered && hidden.includes(each.severity)) && findingMatches(query, each),
  );
  return (
    <>
      {isFiltered && (
        <p class="filters">
          {filters.map(({ severity, noun, count }) => (
            <label>
              <input type="checkbox" checked={!hidden.includes(severity)} onChange={() => toggle(severity)} />{" "}
              {counted(count, noun)}
            </label>
          ))}
        </p>
      )}
      {shown.length === 0 && <Empty>No finding matches.</Empty>}
      <Paged items={shown} size={25}>
        {(page) => page.map((finding) => <FindingCard finding={finding} />)}
      </Paged>
    </>
  );
}

export function Gaps({ notChecked, query = "" }: { notChecked: readonly NotChecked[]; query?: string }): VNode {
  const gaps = notChecked.filter(({ what, why }) => matches(query, "Not checked", `${what}: ${why}`));
  if (gaps.length === 0)
    return <Empty>{notChecked.length > 0 ? "Nothing matches." : "Every rule had the facts that it needs."}</Empty>;
  return (
    <Paged items={gaps}>
      {(page) => (
        <ul class="card rows">
          {page.map(({ what, why }) => (
            <li>
              <strong>{what}</strong>: {why}
            </li>
          ))}
        </ul>
      )}
    </Paged>
  );
}
