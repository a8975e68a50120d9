import { expect, vi } from "vitest";
import { LEASE, NAMESPACE } from "../../src/core/k8s/kinds.js";
import { refOf } from "../../src/core/k8s/object.js";
import { messageOf } from "../../src/core/primitives/errors.js";
import type { Olm } from "../apps/controllers/olm.js";
import { type Fault, type FaultProxy, type Secured, startProxy } from "../support/fault-proxy.js";
import { expectNothingUnseen, expectRising, expectStoredCountsRising, jobsStarted } from "./invariants.js";
import { namer, type Sent } from "./requests.js";
import { type Life, type Scenario, Stage } from "./scenario.js";
import { kindsOf, objectsOn, stateOf } from "./state.js";

/** Where a run without faults ends. */
export interface Ending {
  state: unknown;
  jobsStarted: number;
}

export interface Launch {
  apart?: boolean;
  secured?: Secured;
  meddle?: (sent: Sent, proxy: FaultProxy) => Fault | void | Promise<Fault | void>;
}

export type Launched = Life & { sent: Sent[] };

/** For controllers, the garbage collector and the node to catch up. */
const SETTLING = { timeout: Number(process.env.PAWL_FAULTS_SETTLE ?? 60_000), interval: 500 };

/** One run of one scenario, with each pawl that takes part in it behind a proxy of its own. */
export class Trial {
  readonly stage: Stage;
  readonly scenario: Scenario;
  /** By all of them, in the order of arrival. */
  readonly sent: Sent[] = [];
  readonly lives: Launched[] = [];
  notes: () => string[] = () => [];
  readonly #proxies: FaultProxy[] = [];
  #before = new Set<string>();
  #objects: any[] = [];

  constructor(olm: Olm, scenario: Scenario) {
    this.stage = new Stage(olm);
    this.scenario = scenario;
  }

  async arrange(): Promise<void> {
    const { kubeconfig } = await this.#proxy({});
    await this.scenario.arrange(this.stage, kubeconfig);
    await vi.waitUntil(async () => (await this.#look()).every(({ metadata }) => !metadata.deletionTimestamp), SETTLING);
    this.#before = new Set(this.#objects.map(({ metadata }) => metadata.uid));
  }

  async launch({ apart = false, secured, meddle }: Launch = {}): Promise<Launched> {
    const [nameOf, sent] = [namer(this.stage.home), [] as Sent[]];
    const proxy = await this.#proxy({ secured }, (request) => {
      const entry = { name: nameOf(request), home: this.stage.home, request };
      for (const list of [sent, this.sent]) list.push(entry);
      return meddle?.(entry, proxy);
    });
    const life = { ...this.scenario.start(this.stage, proxy.kubeconfig, apart), sent };
    // That of a pawl that is killed is never awaited.
    life.done.catch(() => {});
    this.lives.push(life);
    return life;
  }

  /** As if their time had run out, which spares each run the wait. Only for holders that are dead. */
  async expireLeases(): Promise<void> {
    const { stage, scenario } = this;
    for (const lease of [...(await stage.list(LEASE)), ...(scenario.usesAnnex ? await stage.inAnnex(LEASE) : [])])
      await stage.edit(lease, { spec: { leaseDurationSeconds: 1 } }).catch(() => {});
  }

  async ending(): Promise<Ending> {
    await this.scenario.verify(this.stage);
    return { state: await stateOf(this.stage, await this.#look(), this.#before), jobsStarted: jobsStarted(this.sent) };
  }

  async expectEnding(reference: Ending): Promise<void> {
    await vi.waitFor(async () => expect(await this.ending()).toEqual(reference), SETTLING);
    expectNothingUnseen(this.sent, this.stage.home, kindsOf(this.scenario, this.stage));
    expectStoredCountsRising(this.sent);
    expectRising(
      this.lives.flatMap(({ shown }) => shown),
      "shown",
    );
  }

  /** For the report of a failure. */
  story(): string {
    const told = this.lives.map(({ sent, log }, index) => {
      const requests = sent.filter(({ request }) => request.method !== "GET" || request.status !== 200).slice(-60);
      return `pawl ${index + 1}:\n${requests.map(({ name, request }) => `  ${name}: ${request.status}`).join("\n")}\n${log().slice(-3000)}`;
    });
    return [`in ${this.stage.home}`, ...this.notes(), ...told].join("\n");
  }

  /** Deletes the objects and leaves the namespace, whose deletion would cost the server more than the run did. */
  async close(): Promise<void> {
    for (const { child } of this.lives) child?.kill("SIGKILL");
    await Promise.all(this.lives.map((life) => life.stop()));
    await Promise.all(this.#proxies.map((proxy) => proxy.close()));
    this.stage.removeFiles();
    const doomed = this.#objects.filter(({ kind }) => ![NAMESPACE.kind, "Pod"].includes(kind));
    await Promise.all(doomed.map((object) => this.stage.cluster.delete(refOf(object)).catch(messageOf)));
  }

  async #look(): Promise<any[]> {
    return (this.#objects = await objectsOn(this.stage, this.scenario));
  }

  async #proxy({ secured }: Launch, intercept?: FaultProxy["intercept"]): Promise<FaultProxy> {
    const confined: FaultProxy["intercept"] = (request) => {
      this.scenario.confine?.(this.stage, request);
      return intercept?.(request);
    };
    const proxy = await startProxy(this.stage.olm.kubeconfig, confined, secured);
    this.#proxies.push(proxy);
    return proxy;
  }
}
