import { CLUSTER_ROLE, CONFIG_MAP, POD, ROLE_BINDING, SECRET, SERVICE_ACCOUNT } from "../../../core/k8s/kinds.js";
import { groupOf, type KubeObject } from "../../../core/k8s/object.js";
import { valueScrubber } from "../../../core/k8s/secrets.js";
import {
  isJsonObject,
  type JsonObject,
  numberAt,
  objectsAt,
  stringAt,
  stringMapAt,
  stringsIn,
} from "../../../core/primitives/json.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { linkSignals } from "../../../io/http/abort.js";
import { Informer } from "../../../io/runtime/informer.js";
import { type BrokerRecord, type InstanceRecord, type Playbook, type PodResult, randomName } from "../state/records.js";
import type { Attempt } from "./attempt.js";

const UNSUPPORTED = 8;
const STATE_FOLDER = "/etc/apb/state";

export interface PodOrder {
  playbook: Playbook;
  instance: InstanceRecord;
  variables: JsonObject;
  /** Holds the passwords among the variables, at any depth. */
  secrets: unknown;
}

function podNameIn({ name }: ReleaseId): string {
  return `bundle-${name.slice(name.lastIndexOf("-") + 1)}`;
}

export function objectsFor(release: ReleaseId, action: string, order: PodOrder): KubeObject[] {
  const { playbook, instance, variables, secrets } = order;
  const name = podNameIn(release);
  const grant = (namespace: string): KubeObject => ({
    ...ROLE_BINDING,
    metadata: { name, namespace },
    roleRef: { apiGroup: groupOf(CLUSTER_ROLE.apiVersion), kind: CLUSTER_ROLE.kind, name: playbook.role },
    subjects: [{ kind: SERVICE_ACCOUNT.kind, name, namespace: release.namespace }],
  });
  const container = {
    name: "apb",
    image: playbook.image,
    // The kubelet fills the variable in, so the passwords in it stand in no pod's spec.
    args: [action, "--extra-vars", "$(APB_EXTRA_VARS)"],
    env: [
      { name: "APB_EXTRA_VARS", valueFrom: { secretKeyRef: { name: "variables", key: "json" } } },
      { name: "POD_NAME", value: name },
      { name: "POD_NAMESPACE", value: release.namespace },
      { name: "BUNDLE_STATE_LOCATION", value: STATE_FOLDER },
    ],
    volumeMounts: [{ name: "state", mountPath: STATE_FOLDER, readOnly: true }],
  };
  const volumes = [{ name: "state", secret: { secretName: "state" } }];
  // The engine hides a Secret's whole values in the pod's log, so each password is also a value of its own.
  const hidden = Object.fromEntries(stringsIn(secrets).map((text, index) => [`hidden-${index}`, text]));
  return [
    { ...SERVICE_ACCOUNT, metadata: { name } },
    grant(release.namespace),
    grant(instance.release.namespace),
    { ...SECRET, metadata: { name: "variables" }, stringData: { json: JSON.stringify(variables), ...hidden } },
    { ...SECRET, metadata: { name: "state" }, stringData: instance.playbookState },
    {
      ...POD,
      metadata: { name },
      spec: { serviceAccountName: name, restartPolicy: "Never", containers: [container], volumes },
    },
  ];
}

function credentialsIn(secret: KubeObject | undefined): JsonObject | "unreadable" | undefined {
  if (!secret) return undefined;
  try {
    const fields: unknown = JSON.parse(Buffer.from(stringAt(secret, "data", "fields") ?? "", "base64").toString());
    return isJsonObject(fields) ? fields : "unreadable";
  } catch {
    return "unreadable";
  }
}

/** `problem` is what the engine said, if the pod did not succeed. */
async function resultOf({ cluster }: Attempt, release: ReleaseId, problem: string | undefined): Promise<PodResult> {
  const place = { namespace: release.namespace, name: podNameIn(release) };
  const [pod, secret, state] = await Promise.all(
    [POD, SECRET, CONFIG_MAP].map((type) => cluster.get({ ...type, ...place })),
  );
  const [ending] = objectsAt(pod, "status", "containerStatuses").map((status) => status.state);
  const left = { state: state && stringMapAt(state, "data") };
  if (numberAt(ending, "terminated", "exitCode") === UNSUPPORTED) return { outcome: "unsupported" };
  if (problem)
    return { outcome: "failed", message: stringAt(ending, "terminated", "message")?.trim() || problem, ...left };
  const credentials = credentialsIn(secret);
  if (credentials === "unreadable")
    return { outcome: "failed", message: "The key fields of the action's Secret is not a JSON object.", ...left };
  return { outcome: "succeeded", credentials, dashboardUrl: pod?.metadata.annotations?.apb_dashboard_url, ...left };
}

async function runPod(attempt: Attempt, release: ReleaseId, order: PodOrder): Promise<PodResult> {
  const { action } = attempt.record.operation;
  const scrub = valueScrubber(order.secrets);
  const selection = { ...POD, fieldSelector: `metadata.name=${podNameIn(release)}`, metadataOnly: true };
  const pods = new Informer(attempt.cluster, selection, { namespaces: [release.namespace] });
  pods.onChange(({ after }) => {
    const report = after?.metadata.annotations?.apb_last_operation;
    if (report) attempt.describe(scrub(report));
  });
  const ended = new AbortController();
  const { signal, unlink } = linkSignals(attempt.signal, ended.signal);
  void pods.run(signal);
  try {
    const manifests = objectsFor(release, action, order).map((object) => ({
      object,
      origin: { file: "the broker", line: 1 },
    }));
    const { outcome, message } = await attempt.apply(release, { manifests, version: action }, { settleMs: 0 });
    const result = await resultOf(attempt, release, outcome === "succeeded" ? undefined : message);
    return { ...result, message: result.message && scrub(result.message) };
  } finally {
    ended.abort();
    unlink();
  }
}

/** Ends the record's action pod, if it has one, with its namespace and its permissions. */
export async function removePod(attempt: Attempt): Promise<void> {
  const { pod } = attempt.record;
  if (pod) await attempt.uninstall(pod.release, { discardHome: true });
}

/** Runs the operation's action once, as a release in a namespace of its own, however many replicas take it up. */
export async function runAction(attempt: Attempt, order: PodOrder): Promise<PodResult> {
  const { id, action } = attempt.record.operation;
  let { pod } = attempt.record;
  if (pod?.operation !== id) {
    await removePod(attempt);
    const name = randomName(`${order.playbook.name.slice(0, 40)}-${action.slice(0, 4)}`, 45);
    pod = { operation: id, release: { name, namespace: name } };
    await attempt.save((record): BrokerRecord => ({ ...record, pod }));
  }
  const done = { ...pod, result: pod.result ?? (await runPod(attempt, pod.release, order)) };
  await attempt.save((record) => ({ ...record, pod: done }));
  await removePod(attempt);
  return done.result;
}
