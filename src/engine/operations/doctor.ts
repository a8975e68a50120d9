import { allows, CLUSTER_WIDE, Policy, reaches } from "../../core/checks/permissions/policy.js";
import { type Diagnosed, diagnoseCluster, diagnoseLog, resultOf } from "../../core/doctor/diagnose.js";
import type { DoctorResult } from "../../core/doctor/diagnosis.js";
import { CLUSTER_ROLE_BINDING, isKind, NAMESPACE, POD, ROLE_BINDING } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf } from "../../core/k8s/object.js";
import { secretScrubber } from "../../core/k8s/secrets.js";
import { InputError } from "../../core/primitives/index.js";
import { objectsAt } from "../../core/primitives/json.js";
import { type ClusterReader, type Dump, ReadError } from "../../core/release/cluster-reader.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import type { SourceOptions } from "../../inputs/sources/source.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { dumpReader } from "../observe/dump-reader.js";
import { liveReader } from "../observe/live-reader.js";

export type { DoctorFinding, DoctorResult } from "../../core/doctor/diagnosis.js";

export interface DoctorOptions extends CallOptions {
  /** Every namespace unless given. */
  namespace?: string;
  /** How long something may be under way before it counts as stuck. A minute unless given. */
  patienceMs?: number;
  /** What the front calls that option. `--patience` unless given. */
  patienceName?: string;
}

export interface OfflineDoctorOptions extends DoctorOptions, Pick<SourceOptions, "stdin"> {
  /** Log files, or `-`. */
  logs?: readonly string[];
  /** A dump: a folder, a file or `-`. */
  from?: string;
}

/** Explains what is stuck in a cluster, whoever installed it. Writes nothing. */
export async function doctor(cluster: Cluster, options: DoctorOptions = {}): Promise<DoctorResult> {
  const { namespace: name, signal } = options;
  if (name !== undefined && !/^[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?$/.test(name))
    throw new InputError(
      `"${name}" is not a valid namespace: use up to 63 lower-case letters, digits and inner hyphens`,
    );
  await cluster.discover({ signal, refresh: true });
  const reader = await liveReader({ cluster, signal });
  // A mistyped namespace would pass for a healthy one.
  if (name !== undefined && (await reader.get({ ...NAMESPACE, name })) === undefined)
    throw new InputError(`there is no namespace ${name}; -A looks in every namespace`, undefined, {
      code: "no-namespace",
    });
  return resultOf(await diagnoseCluster(reader, { ...options, installers: INSTALLERS }));
}

/** A dump's roles stand in for an access review. They prove a refusal only if none that could matter is missing. */
function reviewBy(objects: readonly KubeObject[]): ClusterReader["accountMay"] {
  const policy = new Policy(objects);
  return async (account, { permission, namespace }) => {
    const scope = namespace ?? CLUSTER_WIDE;
    const grantedRoles = policy.rolesGrantedTo(account).filter((granted) => reaches(granted, scope));
    if (allows(grantedRoles, permission, scope)) return true;
    const isWhole =
      grantedRoles.every(({ rules }) => rules) &&
      policy.bindings.some((binding) => isKind(binding, CLUSTER_ROLE_BINDING)) &&
      (!namespace ||
        policy.bindings.some((each) => isKind(each, ROLE_BINDING) && each.metadata.namespace === namespace));
    return isWhole ? false : new ReadError("the dump lacks roles or bindings that would tell");
  };
}

async function diagnoseDump(dump: Dump, options: DoctorOptions): Promise<Diagnosed> {
  const { namespace } = options;
  const holdsNamespace =
    dump.objects.some(
      (object) => (isKind(object, NAMESPACE) ? object.metadata.name : object.metadata.namespace) === namespace,
    ) || dump.logs.some(({ of }) => of?.namespace === namespace);
  if (namespace !== undefined && !holdsNamespace)
    throw new InputError(`the dump holds nothing of the namespace ${namespace}`);
  const diagnosed = await diagnoseCluster(dumpReader(dump, reviewBy(dump.objects)), {
    ...options,
    installers: INSTALLERS,
  });
  // A log whose pod the dump does not describe is read like a pasted one.
  const pods = new Set(
    dump.objects
      .filter((object) => isKind(object, POD) && objectsAt(object, "status", "containerStatuses").length > 0)
      .map(keyOf),
  );
  for (const log of dump.logs) {
    const { of } = log;
    const isChecked = of && pods.has(keyOf({ ...POD, namespace: of.namespace, name: of.pod }));
    if (isChecked || (of && namespace !== undefined && of.namespace !== namespace)) continue;
    diagnosed.problems.push(...diagnoseLog(await log.read()));
  }
  return diagnosed;
}

/** The same from logs, a dump, or both. Needs no cluster. */
export async function doctorOffline(options: OfflineDoctorOptions): Promise<DoctorResult> {
  const { logs = [], from } = options;
  if (from === undefined && logs.length === 0) throw new InputError("give a log or a dump to read");
  if ([...logs, from].filter((location) => location === "-").length > 1)
    throw new InputError("standard input can be read only once; give - for one input at most");
  const [{ readDump }, { readLog }] = await Promise.all([
    import("../../inputs/sources/dump/read-dump.js"),
    import("../../inputs/sources/dump/logs.js"),
  ]);
  const ofLogs: Diagnosed["problems"] = [];
  for (const location of logs) ofLogs.push(...diagnoseLog(await readLog(location, options)));
  if (from === undefined) {
    const why = "only logs were read, so these errors may since have been fixed";
    return resultOf({ problems: ofLogs, notChecked: [{ what: "the cluster", why }] });
  }
  const { dump, notChecked: unread } = await readDump(from, options);
  const { problems, notChecked } = await diagnoseDump(dump, options);
  const diagnosed = { problems: [...problems, ...ofLogs], notChecked: [...unread, ...notChecked] };
  return resultOf(diagnosed, secretScrubber(dump.objects));
}
