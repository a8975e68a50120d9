import * as kinds from "../../../core/k8s/kinds.js";
import { NODE } from "../../../core/k8s/kinds.js";
import { groupOf, type TypeRef } from "../../../core/k8s/object.js";
import { type JsonObject, stringAt } from "../../../core/primitives/json.js";
import { booleanOf } from "../jinja/filters.js";
import { IF_CHANGED, IF_EXISTS, type Site, type Target, TO_NOTICE_CHANGES } from "../need-list.js";
import { type Outline, outlinesOf } from "../outline.js";
import { holeIn, knownText, SETTING, STATE, textOf, truthOf, uncertaintyOf } from "../partial-value.js";
import type { Reading } from "../reading.js";
import { resolveType } from "../resolve-type.js";
import { strongest, type Uncertainty } from "../uncertainty.js";

/** One use of a module, with its arguments filled in. */
export interface Call {
  reading: Reading;
  site: Site;
  args: JsonObject;
  /** The manifest that the arguments give, in whichever way. */
  manifest?: unknown;
  /** Whether `state` is a template, which other settings may fill in otherwise. */
  stateVaries?: boolean;
}

type Add = (verbs: readonly string[], uncertainty?: Uncertainty, other?: Partial<Target>) => void;
type Subject = Call & { target: Target; outline: Outline; add: Add; tolerance?: Uncertainty };

const IF_ABSENT: Uncertainty = { kind: "lifecycle", text: "if the object does not exist" };
const IF_FOUND: Uncertainty = { kind: "state", text: IF_EXISTS.text };
const OTHER_STATE: Uncertainty = { kind: "setting", text: "if a setting changes the task's state", avoided: true };
const IF_SELECTED: Uncertainty = { kind: "setting", text: "if the object's labels match the task's selectors" };
const CONTINUES: Uncertainty = { kind: "tolerated", text: "though it continues on error" };
const NEWER_EXEC: Uncertainty = { kind: "setting", text: "on Kubernetes 1.35 or later" };
const OTHER_IDENTITY = ["kubeconfig", "host", "api_key", "username", "client_cert", "impersonate_user"];
const BODY = [
  "spec",
  "data",
  "stringData",
  "binaryData",
  "rules",
  "roleRef",
  "webhooks",
  "subsets",
  "provisioner",
  "value",
];

function argument(args: JsonObject, ...names: readonly string[]): string | undefined {
  const value = names.map((name) => args[name]).find((candidate) => candidate != null && candidate !== "");
  return value === undefined ? undefined : textOf(value);
}

function isOn(value: unknown): boolean {
  return booleanOf(value) === true;
}

/** `state: present` also serves to edit an object that something else made, and then never creates. */
function isFragment({ target: { type }, outline, reading, args }: Subject): boolean {
  if (args.merge_type || (kinds.isKind(type, reading.watch.type) && !knownText(outline.name))) return true;
  if (kinds.isKind(type, kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET)) return !outline.has("spec.template");
  if (kinds.isKind(type, kinds.SERVICE_ACCOUNT)) return outline.name === "default";
  // With labels, a Namespace is as often the custom resource's own as a new one.
  if (kinds.isKind(type, kinds.NAMESPACE)) return outline.has("metadata.labels") || outline.has("metadata.annotations");
  return kinds.isKind(type, NODE) || !BODY.some(outline.has);
}

/** Only a client-side apply compares before it writes. The others write on every reconcile after the first. */
function rewrite({ args, add }: Subject, uncertainty: Uncertainty | undefined): void {
  const compares = args.apply !== undefined && booleanOf(args.apply) !== false && !args.server_side_apply;
  const replaces = !isOn(args.apply) && args.force !== undefined ? booleanOf(args.force) : false;
  if (replaces !== false) add(["update"], strongest(uncertainty, uncertaintyOf(replaces, "if force is set")));
  if (replaces !== true) add(["patch"], strongest(uncertainty, compares || replaces ? IF_CHANGED : undefined));
}

function delegate(
  { reading, site, target, outline, tolerance }: Subject,
  uncertainty: Uncertainty | undefined,
  isPatched: boolean,
): void {
  const written = { ...site, ...target, body: outline.body, isPatched };
  reading.list.delegations.add(
    { ...written, uncertainty: strongest(site.uncertainty, outline.uncertainty, uncertainty, tolerance) },
    reading.budget,
  );
}

function present(subject: Subject, ofState?: Uncertainty): void {
  const { args, add, outline, reading, target } = subject;
  const uncertainty = strongest(ofState, args.label_selectors ? IF_SELECTED : undefined);
  const fragment = subject.manifest !== undefined && isFragment(subject);
  add(["create"], strongest(uncertainty, fragment ? IF_ABSENT : undefined));
  delegate(subject, uncertainty, fragment || Boolean(args.server_side_apply));
  if (
    target.name === undefined &&
    (outline.has("metadata.generateName") || args.generate_name || target.type.kind.endsWith("Review"))
  )
    return;
  add(["get"], uncertainty);
  // A name that comes from the clock or from chance is a new one each time.
  rewrite(subject, strongest(uncertainty, !fragment && target.name?.includes(STATE) ? IF_EXISTS : undefined));
  if (!fragment && reading.watch.entry.watchDependentResources !== false)
    add(["list", "watch"], strongest(uncertainty, TO_NOTICE_CHANGES));
}

function manage(subject: Subject): void {
  const { args, add, target, stateVaries } = subject;
  const state = argument(args, "state") ?? "present";
  const hole = holeIn(state);
  const other = hole ? uncertaintyOf(hole, "depending on the task's state") : OTHER_STATE;
  if (state === "present") present(subject);
  else if (stateVaries) present(subject, other);
  if (state === "present") return stateVaries ? add(["delete"], OTHER_STATE) : undefined;
  if (state === "absent" && !subject.site.uncertainty) subject.reading.list.markShortLived(target);
  const selects = target.name === undefined && (args.label_selectors !== undefined || isOn(args.delete_all));
  add([selects ? "list" : "get"], hole && other);
  if (state !== "patched") return add(["delete"], strongest(IF_EXISTS, hole && other));
  add(["patch"], IF_FOUND);
  delegate(subject, IF_FOUND, true);
}

function read({ target, add, reading }: Subject): void {
  const group = groupOf(target.type.apiVersion);
  const served =
    kinds.isBuiltIn(target.type) || reading.watched.some(({ apiVersion }) => groupOf(apiVersion) === group);
  // Asked for a kind that the cluster lacks, the module returns nothing and calls nothing.
  add(
    [target.name === undefined ? "list" : "get"],
    served ? undefined : { kind: "setting", text: `if the cluster serves ${group}` },
  );
}

function scale({ target, add }: Subject): void {
  add([target.name === undefined ? "list" : "get"]);
  add(["patch"], IF_CHANGED, kinds.isKind(target.type, kinds.JOB) ? {} : { subresource: "scale" });
}

/** The Python client opens a WebSocket with GET, which is authorized as `get`. */
function execute({ args, add }: Subject): void {
  if (!args.container) add(["get"], { kind: "tolerated", text: "to find the pod's first container" });
  add(["get"], undefined, { subresource: "exec" });
  add(["create"], NEWER_EXEC, { subresource: "exec" });
}

function log(subject: Subject): void {
  const { target, add } = subject;
  const pods = { type: kinds.POD, name: undefined };
  if (kinds.isKind(target.type, kinds.POD) && target.name !== undefined)
    return add(["get"], undefined, { subresource: "log" });
  if (target.name !== undefined) add(["get"]);
  add(["list"], undefined, pods);
  add(["get"], undefined, { ...pods, subresource: "log" });
}

function status({ args, add }: Subject): void {
  add(["get"]);
  add([isOn(args.replace ?? args.force) ? "update" : "patch"], undefined, { subresource: "status" });
}

function edit({ add }: Subject): void {
  add(["get"]);
  add(["patch"], IF_CHANGED);
}

function drain(subject: Subject): void {
  edit(subject);
  if ((argument(subject.args, "state") ?? "drain") !== "drain") return;
  subject.add(["list"], undefined, { type: kinds.POD, name: undefined });
  subject.add(
    ["create"],
    { kind: "state", text: "if the node has pods" },
    { type: kinds.POD, name: undefined, subresource: "eviction" },
  );
}

function rollBack(subject: Subject): void {
  read(subject);
  const history = kinds.isKind(subject.target.type, kinds.DEPLOYMENT)
    ? kinds.REPLICA_SET
    : { ...kinds.REPLICA_SET, kind: "ControllerRevision" };
  subject.add(["list"], IF_EXISTS, { type: history, name: undefined });
  subject.add(["patch"], IF_EXISTS);
}

const MODULES = new Map<string, { needs: (subject: Subject) => void; type?: TypeRef }>(
  Object.entries({
    k8s: { needs: manage },
    k8s_raw: { needs: manage },
    openshift_raw: { needs: manage },
    k8s_service: { needs: manage, type: kinds.SERVICE },
    k8s_info: { needs: read },
    k8s_facts: { needs: read },
    k8s_scale: { needs: scale },
    k8s_exec: { needs: execute, type: kinds.POD },
    k8s_cp: { needs: execute, type: kinds.POD },
    k8s_log: { needs: log, type: kinds.POD },
    k8s_status: { needs: status },
    k8s_json_patch: { needs: ({ add }: Subject) => add(["get", "patch"]) },
    k8s_rollback: { needs: rollBack },
    k8s_taint: { needs: edit, type: NODE },
    k8s_drain: { needs: drain, type: NODE },
    k8s_event: { needs: ({ add }: Subject) => add(["create"]), type: kinds.EVENT },
  }),
);

export function isKubernetesModule(name: string): boolean {
  return MODULES.has(name);
}

/** Whether a task that is no modelled module reaches the cluster all the same. */
export function callsUnseen(module: string, args: JsonObject): boolean {
  if (/^(?:helm|k8s_(?!cluster_info|auth).+|openshift_.+)$/.test(module)) return true;
  const command = [args._raw, args.cmd, stringAt(args, "argv", 0)].map((part) => textOf(part ?? "")).join(" ");
  return ["command", "shell", "raw"].includes(module) && /(?:^|[\s/;|&(])(?:kubectl|oc|helm)\s/.test(command);
}

function nameOf(outline: Outline, { args, manifest }: Call): string | undefined {
  const unseen = holeIn(manifest) && outline.has("metadata") && !outline.has("metadata.generateName");
  const name = outline.name ?? argument(args, "name", "pod", "resource_name") ?? (unseen ? SETTING : undefined);
  return name !== undefined && isOn(args.append_hash) ? name + SETTING : name;
}

export function addModuleNeeds(name: string, call: Call): void {
  const { reading, site, args, manifest } = call;
  const module = MODULES.get(name);
  if (!module) return;
  if (OTHER_IDENTITY.some((key) => truthOf(args[key]) !== false)) {
    return reading.list.leaveOpen(site, "it may use another cluster or other credentials");
  }
  const tolerance = booleanOf(args.continue_on_error ?? false) === false ? undefined : CONTINUES;
  const outlines: Outline[] = manifest === undefined ? [{ has: () => false }] : outlinesOf(manifest);
  for (const outline of outlines) {
    const kind = outline.kind ?? argument(args, "kind") ?? module.type?.kind;
    const type = resolveType(
      { kind, apiVersion: outline.apiVersion ?? argument(args, "api_version", "api", "version") },
      reading.watched,
    );
    if (!type) {
      reading.list.leaveOpen(
        site,
        `${knownText(kind) ? `the API group of ${kind}` : "the kind of its object"} is known only at run time`,
      );
      continue;
    }
    const target = { type, name: nameOf(outline, call), namespace: outline.namespace ?? argument(args, "namespace") };
    const add: Add = (verbs, uncertainty, other) =>
      reading.list.add(site, { ...target, ...other }, verbs, outline.uncertainty, uncertainty, tolerance);
    module.needs({ ...call, target, outline, add, tolerance });
  }
}
