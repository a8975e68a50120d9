import type { Permission } from "../k8s/rbac.js";
import { listed } from "../primitives/index.js";
import type { Commands } from "../release/commands.js";
import { ruleYaml, scopeText, spelledTarget, verbsOf } from "../release/permission-text.js";
import type { RemedyLine } from "./diagnosis.js";
import { accountOfUser, type Denial } from "./logs/denials.js";
import { UNNAMED_USER } from "./logs/reading.js";

/** Denials of one user, on one target, in one scope. */
export type Refusals<Each extends Denial = Denial> = readonly [Each, ...Each[]];

export function ruleKey({ user, permission, namespace }: Denial): string {
  return `${user} ${spelledTarget(permission)} ${scopeText(namespace)}`;
}

/** `may not get jobs in batch (namespace awx)`, as `pawl check` puts it. */
export function refusalText(denials: Refusals): string {
  const [{ permission, namespace }] = denials;
  const where = namespace === undefined ? "cluster-wide" : `namespace ${namespace}`;
  return `may not ${verbsOf(denials).join(", ")} ${spelledTarget(permission)} (${where})`;
}

function targetFlag(permission: Permission): string {
  if ("url" in permission) return `--non-resource-url=${permission.url}`;
  const [resource, subresource] = permission.resource.split("/");
  return `--resource=${resource}${permission.group && `.${permission.group}`}${subresource ? `/${subresource}` : ""}`;
}

/** A role of its own: the installer would undo an edit to one of its roles. */
function grantCommands(denials: Refusals, commands: Commands): RemedyLine[] {
  const [{ user, permission, namespace }] = denials;
  const [account, verbs] = [accountOfUser(user), verbsOf(denials)];
  const holder =
    account && account.namespace !== namespace ? [account.namespace, account.name] : [account?.name ?? user];
  const name = [...holder, ...verbs, spelledTarget(permission).replace(" in ", "-")]
    .join("-")
    .toLowerCase()
    .replaceAll("*", "all")
    .replace(/[^a-z0-9.]+/g, "-")
    .slice(0, 253)
    .replace(/^[.-]+|[.-]+$/g, "");
  const role = namespace === undefined ? "clusterrole" : "role";
  const subject = account ? `--serviceaccount=${account.namespace}:${account.name}` : `--user=${user}`;
  return [
    commands.kubectl(namespace, "create", role, name, `--verb=${verbs.join(",")}`, targetFlag(permission)),
    commands.kubectl(namespace, "create", `${role}binding`, name, `--${role}=${name}`, subject),
  ];
}

export function grantAdvice(denials: Refusals, commands: Commands): RemedyLine[] {
  const [{ user, permission, namespace }] = denials;
  if (user === "system:anonymous")
    return ["Grant nothing: the request carried no credentials. See that the pod mounts its account's token."];
  const absent = [...new Set(denials.flatMap(({ absentRoles = [] }) => absentRoles))];
  return [
    ...(absent.length > 0 ? [`First restore ${listed(absent)}: it is bound to what does not exist.`] : []),
    `If it should have that right, add this rule to its ${namespace === undefined ? "ClusterRole" : "Role"}:`,
    { yaml: ruleYaml(permission, verbsOf(denials)) },
    ...(user === UNNAMED_USER ? [] : ["Or grant it now:", ...grantCommands(denials, commands)]),
    "A refusal hides the requests that would follow it. If the image is newer than its manifests, apply that version's.",
  ];
}
