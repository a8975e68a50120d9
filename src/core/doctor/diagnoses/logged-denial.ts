import { SERVICE_ACCOUNT } from "../../k8s/kinds.js";
import { groupBy, listed } from "../../primitives/index.js";
import type { LogDiagnosis } from "../diagnosis.js";
import { grantAdvice, refusalText, ruleKey } from "../grant-advice.js";
import { accountOfUser } from "../logs/denials.js";
import { logRef, originIn, timesText, UNNAMED_USER } from "../logs/reading.js";

export const loggedDenial: LogDiagnosis = (log, commands) =>
  [...groupBy(log.denials, ruleKey).values()].map((denials) => {
    const [{ user, line }] = denials;
    const account = accountOfUser(user);
    const count = denials.reduce((sum, denial) => sum + denial.count, 0);
    const names = [...new Set(denials.flatMap(({ objectName }) => objectName ?? []))];
    const hasCeased = denials.every((denial) => denial.hasCeased);
    return {
      rule: "permission-missing",
      severity: hasCeased ? "warning" : "error",
      object: account ? { ...SERVICE_ACCOUNT, ...account } : logRef(log),
      cause: `${account ? "it" : user === UNNAMED_USER ? "its writer" : `the user ${user}`} ${refusalText(denials)}`,
      evidence: [
        `refused ${timesText(count)}${names.length > 0 ? `, asking for ${listed(names)}` : ""}`,
        hasCeased ? "the log goes on for long without it, so it may have been granted since" : undefined,
      ],
      remedy: grantAdvice(denials, commands),
      origin: originIn(log, line),
    };
  });
