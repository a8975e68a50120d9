import { isAbsolute, relative } from "node:path";
import { fullNameOf, keyOf } from "../../core/k8s/object.js";
import { digestOf } from "../../core/primitives/digest.js";
import type { JsonObject } from "../../core/primitives/json.js";
import type { CheckResult, Severity } from "../../core/release/finding.js";
import type { SarifContext } from "./check-sarif.js";
import { adviceOf } from "./findings-text.js";

const SEVERITIES: Record<Severity, string> = { error: "critical", warning: "minor", info: "info" };

/** GitLab's code quality report. A fingerprint leaves out the line, so that a finding stays the same when it moves. */
export function checkGitlab(
  { findings }: CheckResult,
  { source, root }: Pick<SarifContext, "source" | "root">,
): JsonObject[] {
  const seen = new Map<string, number>();
  return findings.map((finding) => {
    const { rule, severity, object, path, message, origin } = finding;
    const file = origin?.file ?? source;
    const place = (isAbsolute(file) ? relative(root, file) : file).replace(/^\.\//, "");
    const identity = digestOf([rule, keyOf(object), path, place]);
    seen.set(identity, (seen.get(identity) ?? 0) + 1);
    return {
      check_name: rule,
      severity: SEVERITIES[severity],
      description: [`${[fullNameOf(object), path].filter(Boolean).join(", ")}: ${message}`, ...adviceOf(finding)].join(
        "\n",
      ),
      fingerprint: digestOf([identity, seen.get(identity)]),
      location: { path: place, lines: { begin: origin?.line ?? 1 } },
    };
  });
}
