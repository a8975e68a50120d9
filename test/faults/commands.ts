// The scenarios of the command line.
import { expect } from "vitest";
import { NAMESPACE, POD } from "../../src/core/k8s/kinds.js";
import { UnknownReleaseError } from "../../src/core/release/release.js";
import * as pawl from "../../src/engine/index.js";
import { helmHook } from "../engine/operations/apply/objects.js";
import { ownedBy, TAKES_CLAIMS, V1_TO_V2, V2 } from "../engine/operations/lifecycle/ovens.js";
import { startPawl } from "../support/pawl.js";
import { inline, type Life, type Scenario, type Stage } from "./scenario.js";

/** One request, as the command line and as the library take it. */
interface Command {
  args: string[];
  call: (cluster: pawl.Cluster, id: pawl.ReleaseId, options: pawl.ApplyOptions) => Promise<pawl.Finished>;
}

const idOf = ({ home }: Stage) => ({ name: "app", namespace: home });

function applying(stage: Stage, objects: object[], flags: string[] = []): Command {
  const [path, mapping] = [stage.source(objects, "release.yaml"), flags[flags.indexOf("--convert") + 1]!];
  return {
    args: ["apply", "app", path, "--settle=0", ...flags],
    async call(cluster, id, options) {
      const convert = flags.includes("--convert") ? await pawl.readMapping(mapping) : undefined;
      const choices = { repair: flags.includes("--repair"), convert };
      return pawl.apply(cluster, id, await pawl.openSource(path), { ...options, ...choices });
    },
  };
}

function uninstalling(data: "keep" | "delete"): Command {
  return {
    args: ["uninstall", "app", `--${data}-data`, "--yes"],
    call: (cluster, id, options) =>
      pawl.uninstall(cluster, id, { ...options, data }).catch((error: unknown) => {
        // An earlier run has done all of it, and could not say so.
        if (error instanceof UnknownReleaseError) return { outcome: "succeeded", message: error.message };
        throw error;
      }),
  };
}

function expectSuccess({ outcome, message }: pawl.Finished): void {
  if (outcome !== "succeeded") throw new Error(message);
}

async function install(stage: Stage, objects: object[]): Promise<void> {
  expectSuccess(await applying(stage, objects).call(stage.cluster, idOf(stage), { settleMs: 0 }));
}

function run(commandFor: (stage: Stage) => Command): Scenario["start"] {
  return (stage, kubeconfig, apart): Life => {
    const { args, call } = commandFor(stage);
    const [shown, lines] = [[] as pawl.Progress[], [] as string[]];
    const log = () => lines.join("\n");
    const onEvent = (event: pawl.ReleaseEvent) =>
      event.type === "progress" ? shown.push(event) : lines.push(event.message);
    if (!apart) {
      const { ended, stop } = inline(kubeconfig, async (open, signal) =>
        expectSuccess(await call(await open(), idOf(stage), { settleMs: 0, signal, onEvent })),
      );
      return { done: ended, shown, log, stop };
    }
    const { child, ended } = startPawl([...args, "-o", "json", "-n", stage.home, "--kubeconfig", kubeconfig], {
      onLine: (line) => onEvent(JSON.parse(line)),
    });
    const done = ended.then(({ status, stderr }) => {
      if (status !== 0) throw new Error(`exit status ${status}: ${stderr}`);
    });
    return { done, child, shown, log, stop: () => (child.kill("SIGTERM"), ended) };
  };
}

const version = (stage: Stage, major: 1 | 2) => [
  ...stage.permissions(`role-${major}`).slice(0, 2),
  stage.operator({ tag: `${major}.0.0` }),
  stage.settings("recipe", { salt: `${major}` }),
  stage.claim("flour"),
];

async function remember(stage: Stage, object: pawl.KubeObject): Promise<void> {
  stage.told.data = await stage.get(object);
}

async function expectDataKept(stage: Stage): Promise<void> {
  const { uid, deletionTimestamp } = (await stage.get(stage.told.data)).metadata;
  expect([uid, deletionTimestamp]).toEqual([stage.told.data.metadata.uid, undefined]);
}

async function expectImages(stage: Stage, app: string, ...tags: string[]): Promise<void> {
  const pods = await stage.list(POD, `app=${app}`);
  expect(pods.map(({ spec }) => spec.containers[0].image.split(":")[1])).toEqual(tags);
}

async function installFirst(stage: Stage): Promise<void> {
  await install(stage, version(stage, 1));
  await remember(stage, stage.claim("flour"));
}

const ovens = (stage: Stage) => [{ apiVersion: `${stage.group}/v1`, kind: "Oven" }];

export const COMMANDS: Scenario[] = [
  {
    name: "install",
    arrange: async () => {},
    start: run((stage) => applying(stage, version(stage, 1))),
    verify: (stage) => expectImages(stage, "baker", "1.0.0"),
  },
  {
    name: "upgrade",
    arrange: installFirst,
    start: run((stage) => applying(stage, [...version(stage, 2), helmHook(stage.job("prepare"), "pre-upgrade")])),
    verify: (stage) => expectImages(stage, "baker", "2.0.0").then(() => expectDataKept(stage)),
  },
  {
    name: "rollback",
    async arrange(stage) {
      await installFirst(stage);
      await install(stage, version(stage, 2));
    },
    start: run(() => ({ args: ["rollback", "app", "--settle=0"], call: pawl.rollback })),
    verify: (stage) => expectImages(stage, "baker", "1.0.0").then(() => expectDataKept(stage)),
  },
  {
    // A new selector, on a StatefulSet that would take its claim with it.
    name: "repair",
    async arrange(stage) {
      await install(stage, [stage.account(), stage.store(TAKES_CLAIMS)]);
      await remember(stage, stage.claim("data-store-0"));
    },
    start: run((stage) => applying(stage, [stage.account(), stage.store({}, {}, "depot")], ["--repair"])),
    verify: (stage) => expectImages(stage, "depot", "1.0.0").then(() => expectDataKept(stage)),
  },
  {
    // The mapping swaps two fields, so an object that is mapped twice shows.
    name: "migration",
    isCostly: true,
    kinds: (stage) => [...ovens(stage), { apiVersion: `${stage.group}/v2`, kind: "Oven" }],
    async arrange(stage) {
      await install(stage, [stage.crd(), stage.account(), stage.operator()]);
      stage.told.data = await stage.create(stage.oven("mine", { image: "rye", heat: 200, fan: 3 }));
    },
    start: run((stage) =>
      applying(stage, [stage.crd([V2]), stage.account(), stage.operator({ tag: "2.0.0" })], stage.converting(V1_TO_V2)),
    ),
    async verify(stage) {
      const { metadata, spec } = await stage.get(stage.oven("mine", {}, {}, "v2"));
      expect([metadata.uid, spec]).toEqual([
        stage.told.data.metadata.uid,
        { operand: { image: "rye" }, heat: 3, fan: 200 },
      ]);
    },
  },
  {
    // In a namespace that is not pawl's, and which therefore stays.
    name: "uninstall",
    async arrange(stage) {
      await stage.create({ ...NAMESPACE, metadata: { name: stage.home } });
      await installFirst(stage);
    },
    start: run(() => uninstalling("keep")),
    verify: (stage) => expectImages(stage, "baker").then(() => expectDataKept(stage)),
  },
  {
    // With a user's resource, what that owns, the CRD and the namespace.
    name: "purge",
    isCostly: true,
    kinds: ovens,
    async arrange(stage) {
      await install(stage, [stage.crd(), stage.account(), stage.operator()]);
      await stage.create(stage.settings("crumbs", {}, ownedBy(await stage.create(stage.oven("mine")))));
    },
    start: run(() => uninstalling("delete")),
    async verify(stage) {
      expect(await stage.get({ ...NAMESPACE, name: stage.home })).toBeUndefined();
      expect(await stage.get(stage.crd())).toBeUndefined();
    },
  },
];
