import { FULL_AUTHORITY, type Grant, type Permission, ruleAllows } from "../../k8s/rbac.js";
import { type CallerRules, type ClusterReader, ReadError } from "../../release/cluster-reader.js";

function grants({ rules }: CallerRules, permission: Permission): boolean {
  return rules.some((rule) => ruleAllows(rule, permission));
}

/** What the caller may do, from one review for the cluster and one for each namespace that it does not settle. */
export class Caller {
  /** Set once a question has gone unanswered. Such a question counts as allowed. */
  unanswered: string | undefined;
  readonly #cluster: ClusterReader;

  constructor(cluster: ClusterReader) {
    this.#cluster = cluster;
  }

  async isClusterAdmin(): Promise<boolean> {
    const rules = await this.#cluster.callerRules();
    return !(rules instanceof ReadError) && FULL_AUTHORITY.every((permission) => grants(rules, permission));
  }

  async may(grant: Grant): Promise<boolean> {
    const rules = await this.#rulesFor(grant);
    if (!(rules instanceof ReadError) && (rules.complete || grants(rules, grant.permission)))
      return grants(rules, grant.permission);
    return this.#settled(await this.#cluster.callerMay(grant));
  }

  /** RBAC's escalation check counts only what RBAC itself grants, whatever other authorizers allow. */
  async holds(grant: Grant): Promise<boolean> {
    const rules = await this.#rulesFor(grant);
    return this.#settled(rules instanceof ReadError ? rules : grants(rules, grant.permission));
  }

  async #rulesFor({ permission, namespace }: Grant): Promise<CallerRules | ReadError> {
    const everywhere = await this.#cluster.callerRules();
    const isSettled = namespace === undefined || (!(everywhere instanceof ReadError) && grants(everywhere, permission));
    return isSettled ? everywhere : this.#cluster.callerRules(namespace);
  }

  #settled(answer: boolean | ReadError): boolean {
    if (!(answer instanceof ReadError)) return answer;
    this.unanswered ??= answer.why;
    return true;
  }
}
