import type { Step, StepOf } from "../../core/release/step.js";
import type { Run } from "./run.js";
import { awaitAnswer } from "./steps/answer.js";
import { converge, expire, runHook, widen } from "./steps/converge.js";
import { markNeeded, reclaim } from "./steps/marking.js";
import { confirmPermissions } from "./steps/permissions.js";
import { reattach, remove, start, stop } from "./steps/repair.js";
import { saveObject } from "./steps/saving.js";
import { collect, deleteDependent, deleteOwn, detachKept, emptyCrd, unshare, verifyAbsence } from "./steps/teardown.js";
import { verify } from "./steps/verify.js";

interface Action<Name extends Step["action"]> {
  /** `onWritten` lets a step that only follows the write start while this one waits. */
  perform: (run: Run, step: StepOf<Name>, onWritten: () => void) => Promise<void>;
  /**
   * The step destroys the evidence by which an earlier one could tell that it has run, so all that is done so far
   * has to be on record first.
   */
  needsRecord?: true;
}

// These bring the schema library, or serve only one flag.
const migration = (): Promise<typeof import("./migration/steps.js")> => import("./migration/steps.js");
const adoption = (): Promise<typeof import("./steps/adoption.js")> => import("./steps/adoption.js");

const ACTIONS: { [Name in Step["action"]]: Action<Name> } = {
  create: { perform: converge },
  update: { perform: converge },
  unchanged: { perform: converge },
  widen: { perform: widen },
  trim: { perform: converge, needsRecord: true },
  "run-hook": { perform: runHook, needsRecord: true },
  expire: { perform: expire, needsRecord: true },
  "confirm-permissions": { perform: confirmPermissions },
  "await-answer": { perform: awaitAnswer },
  reclaim: { perform: reclaim },
  "mark-needed": { perform: markNeeded },
  save: { perform: (run, { object }) => saveObject(run, object) },
  adopt: { perform: async (run, step) => (await adoption()).adopt(run, step) },
  "save-helm-record": { perform: async (run, step) => (await adoption()).saveHelmRecord(run, step) },
  "retire-helm-record": {
    perform: async (run, step) => (await adoption()).retireHelmRecord(run, step),
    needsRecord: true,
  },
  "write-helm-record": { perform: async (run, step) => (await adoption()).writeHelmRecord(run, step) },
  disown: { perform: async (run, step) => (await adoption()).disown(run, step) },
  remove: { perform: remove, needsRecord: true },
  reattach: { perform: reattach },
  stop: { perform: stop, needsRecord: true },
  start: { perform: start },
  "save-resources": { perform: async (run, step) => (await migration()).saveResources(run, step) },
  "move-storage": { perform: async (run, step) => (await migration()).moveStorage(run, step), needsRecord: true },
  "rewrite-resources": {
    perform: async (run, step) => (await migration()).rewriteResources(run, step),
    needsRecord: true,
  },
  "trim-stored-versions": {
    perform: async (run, step) => (await migration()).trimStoredVersions(run, step),
    needsRecord: true,
  },
  "tidy-resources": { perform: async (run, step) => (await migration()).tidyResources(run, step), needsRecord: true },
  "update-owner-references": { perform: async (run, step) => (await migration()).updateOwnerReferences(run, step) },
  detach: { perform: detachKept },
  collect: { perform: collect },
  delete: { perform: deleteOwn, needsRecord: true },
  unshare: { perform: unshare },
  "delete-resources": { perform: emptyCrd },
  "await-no-resources": { perform: emptyCrd },
  "delete-dependent": { perform: deleteDependent },
  checkpoint: { perform: () => Promise.resolve() },
  verify: { perform: verify },
  "verify-absence": { perform: verifyAbsence },
};

export function actionOf(step: Step): Action<Step["action"]> {
  return ACTIONS[step.action] as Action<Step["action"]>;
}
