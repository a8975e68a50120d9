import type { NewCondition } from "../../../core/k8s/conditions.js";
import { messageOf, PawlError } from "../../../core/primitives/index.js";
import { listAt, valueAt } from "../../../core/primitives/json.js";
import type { Risk } from "../../../core/release/cluster-version.js";
import { fetchBytes } from "./fetch.js";

/** Tells whether a PromQL rule matches, and rejects if it cannot tell. */
export type Query = (promql: string) => Promise<boolean>;

/** A query matches if it gives one sample of 1, and does not if that is 0. Each is asked once. */
export function prometheusQuery(base: URL | undefined, signal: AbortSignal): Query {
  const answers = new Map<string, Promise<boolean>>();
  const ask = async (promql: string): Promise<boolean> => {
    if (!base) throw new PawlError("the controller has no --prometheus to ask");
    const url = new URL(base);
    url.pathname = `${url.pathname.replace(/\/$/, "")}/api/v1/query`;
    url.searchParams.set("query", promql);
    const bytes = await fetchBytes(url, { accept: "application/json", mostBytes: 1 << 20, signal });
    const samples = listAt(JSON.parse(bytes.toString()), "data", "result");
    const value = samples.length === 1 ? valueAt(samples[0], "value", 1) : undefined;
    if (value !== "0" && value !== "1") throw new PawlError("its query gives no single 0 or 1");
    return value === "1";
  };
  return (promql) => {
    const answer = answers.get(promql) ?? ask(promql);
    answers.set(promql, answer);
    return answer;
  };
}

/** The first rule that can be evaluated decides. A string says why none could be. */
async function applies({ matchingRules }: Risk, query: Query): Promise<boolean | string> {
  let obstacle = "it has no rule that pawl knows";
  for (const { type, promql } of matchingRules) {
    if (type === "Always") return true;
    if (type !== "PromQL" || !promql) continue;
    try {
      return await query(promql.promql);
    } catch (error) {
      obstacle = messageOf(error);
    }
  }
  return obstacle;
}

/** The condition `Recommended` of a conditional update. */
export async function recommendationFor(risks: readonly Risk[], query: Query): Promise<NewCondition> {
  const type = "Recommended";
  const verdicts = await Promise.all(risks.map(async (risk) => ({ risk, verdict: await applies(risk, query) })));
  const open = verdicts.filter(({ verdict }) => verdict !== false);
  if (open.length === 0)
    return { type, status: "True", reason: "NotExposedToRisks", message: "None of its risks applies to this cluster" };
  const message = open
    .map(({ risk, verdict }) => {
      const text = `${risk.message} ${risk.url}`.trim();
      return verdict === true ? text : `Whether ${risk.name} applies is not known, since ${verdict}: ${text}`;
    })
    .join("\n");
  const sure = open.filter(({ verdict }) => verdict === true);
  if (!sure[0]) return { type, status: "Unknown", reason: "EvaluationFailed", message };
  return { type, status: "False", reason: sure.length > 1 ? "MultipleReasons" : sure[0].risk.name, message };
}
