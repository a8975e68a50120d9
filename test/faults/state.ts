import { KIND_LABEL, storedIn } from "../../src/apps/broker/state/store.js";
import * as kinds from "../../src/core/k8s/kinds.js";
import { keyOf, nameOf } from "../../src/core/k8s/object.js";
import { Copies } from "../../src/engine/ledger/copies.js";
import { readInventory, recordIn } from "../../src/engine/ledger/ledger.js";
import { LEDGER_LABEL, PART_LABEL } from "../../src/engine/ledger/names.js";
import { summaryOf } from "../../src/engine/ledger/record.js";
import { generalized } from "./requests.js";
import type { Scenario, Stage } from "./scenario.js";

const IN_ANNEX = [kinds.SECRET, kinds.CONFIG_MAP, kinds.LEASE];
const USUAL = [
  ...IN_ANNEX,
  kinds.SERVICE_ACCOUNT,
  kinds.ROLE,
  kinds.ROLE_BINDING,
  kinds.PVC,
  kinds.POD,
  kinds.JOB,
  kinds.DEPLOYMENT,
  kinds.STATEFUL_SET,
];

/** What the server numbers, stamps or hashes, and so differs between two runs that did the same. */
const ARBITRARY =
  /^(uid|resourceVersion|generation|observedGeneration|managedFields|volumeName|(batch.kubernetes.io\/)?controller-uid|pod-template-hash|controller-revision-hash|deployment.kubernetes.io\/revision)$/;
const STATUS = ["phase", "readyReplicas", "succeeded", "storedVersions", "state", "installedCSV", "currentCSV"];

export const kindsOf = (scenario: Scenario, stage: Stage) => [...(scenario.kinds?.(stage) ?? []), ...USUAL];

/** All that a run can have made. `expectNothingUnseen` holds it to that. */
export async function objectsOn(stage: Stage, scenario: Scenario): Promise<any[]> {
  const [home, crd] = await Promise.all([stage.get({ ...kinds.NAMESPACE, name: stage.home }), stage.get(stage.crd())]);
  const served = crd?.spec.versions.map(({ name }: any) => `${stage.group}/${name}`) ?? [];
  const types = kindsOf(scenario, stage).filter(
    ({ apiVersion }) => !apiVersion.startsWith(stage.group) || served.includes(apiVersion),
  );
  const lists = home ? await Promise.all(types.map((type) => stage.list(type))) : [];
  if (scenario.usesAnnex) lists.push(...(await Promise.all(IN_ANNEX.map((type) => stage.inAnnex(type)))));
  const isFurniture = ({ metadata }: any) => ["kube-root-ca.crt", "default"].includes(metadata.name);
  return [home, crd, ...lists.flat()].filter((object) => object && !isFurniture(object));
}

async function ledgerIn(stage: Stage, head: any, objects: any[]) {
  const { revisions, erasing } = recordIn(head);
  const inventory = await readInventory(stage.cluster, {
    name: head.metadata.labels[LEDGER_LABEL],
    namespace: stage.home,
  });
  const uids = new Map(objects.map((object) => [keyOf(object), object.metadata.uid]));
  return {
    erasing,
    revisions: revisions
      .map(summaryOf)
      .map(({ operation, version, state, done, total }) => `${operation} ${version} ${state} ${done}/${total}`),
    inventory: [...inventory]
      .map(([key, { uid, kept }]) => [key, uid === uids.get(key) ? "its UID" : "another UID", kept].join(" "))
      .sort(),
  };
}

async function essenceOf(stage: Stage, object: any, objects: any[]): Promise<unknown> {
  const { kind, metadata, status, spec } = object;
  const part = metadata.labels?.[PART_LABEL];
  if (kind === "Lease") return { isHeld: Boolean(spec.holderIdentity) };
  if (part === "head") return ledgerIn(stage, object, objects);
  if (part === "copy") {
    const copies = await new Copies(stage.cluster, { name: "app", namespace: stage.home }).list();
    return copies.map(({ of, count }) => ({ of, count }));
  }
  if (part) return part;
  if (metadata.labels?.[KIND_LABEL]) {
    const { action, state } = storedIn(object).record.operation;
    return { action, state };
  }
  if (kind === "Pod") return { image: spec.containers[0].image, phase: status.phase };
  // A Secret's values are generated, so it is for the scenario to check them.
  const data = kind === "Secret" ? Object.keys(object.data ?? {}) : object.data;
  return { ...object, data, status: STATUS.map((field) => status?.[field]) };
}

/** What two runs must agree on. `before` holds the UIDs from before the work, so an object that was recreated shows. */
export async function stateOf(stage: Stage, objects: any[], before: ReadonlySet<string>): Promise<unknown> {
  const state: Record<string, unknown[]> = {};
  for (const object of objects) {
    const { uid, deletionTimestamp } = object.metadata;
    const isOld = object.metadata.labels?.[PART_LABEL]?.includes("chunk") ? undefined : before.has(uid);
    const entry = { isOld, isGoing: Boolean(deletionTimestamp), is: await essenceOf(stage, object, objects) };
    const text = JSON.stringify(entry, (key, value) => (ARBITRARY.test(key) ? undefined : value));
    (state[generalized(nameOf(object), stage.home)] ??= []).push(generalized(text, stage.home));
  }
  return Object.fromEntries(
    Object.entries(state).map(([name, texts]) => [name, (texts as string[]).sort().map((text) => JSON.parse(text))]),
  );
}
