import { dirname } from "node:path";
import { expect } from "vitest";
import { runBroker } from "../../src/apps/broker/run.js";
import { NAMESPACE, SECRET } from "../../src/core/k8s/kinds.js";
import { nameOf } from "../../src/core/k8s/object.js";
import { ASYNC, bindingPath, instancePath, offer } from "../apps/broker/market.js";
import { LOGIN, type Reply, send } from "../apps/broker/replica.js";
import { SERVICES, writeFolder } from "../apps/broker/services.js";
import type { Life, Scenario, Stage } from "./scenario.js";
import { poll, serveUser } from "./server.js";

const [INSTANCE, BINDING, PASS] = [instancePath("one"), bindingPath("one", "first"), offer("pass")];
const PASS_FILES = Object.fromEntries(Object.entries(SERVICES).filter(([name]) => name.startsWith("pass/")));
const SWEEP_EVERY_MS = 3000;

/** A platform as the specification has it: it repeats a call that fails or must wait, and polls an operation. */
class Platform {
  readonly #url: string;
  readonly #signal: AbortSignal;

  constructor(url: string, signal: AbortSignal) {
    [this.#url, this.#signal] = [url, signal];
  }

  call(method: string, path: string, body?: object): Promise<Reply> {
    return poll(async () => {
      this.#signal.throwIfAborted();
      const reply = await send(this.#url, method, path, { body }).catch(() => undefined);
      return reply && reply.status < 500 && reply.body.error !== "ConcurrencyError" ? reply : undefined;
    }, this.#signal);
  }

  async put(path: string, body: object): Promise<void> {
    await this.#finish(path, await this.call("PUT", `${path}?${ASYNC}`, body), [200, 201]);
  }

  async remove(path: string): Promise<void> {
    await this.#finish(
      path,
      await this.call("DELETE", `${path}?${new URLSearchParams({ ...PASS })}&${ASYNC}`),
      [200, 410],
    );
  }

  async #finish(path: string, { status, body }: Reply, good: number[]): Promise<void> {
    if (status !== 202) return expect(good, JSON.stringify(body)).toContain(status);
    const last = await poll(async () => {
      const reply = await this.call("GET", `${path}/last_operation?operation=${body.operation}`);
      return reply.body.state === "in progress" ? undefined : reply;
    }, this.#signal);
    expect(good, JSON.stringify(last.body)).toContain(last.status);
    if (last.status === 200) expect(last.body.state, last.body.description).toBe("succeeded");
  }
}

type Errand = (platform: Platform, stage: Stage) => Promise<void>;

function brokerFor(errand: Errand): Scenario["start"] {
  return (stage, kubeconfig, apart): Life => {
    const [authFile, namespace] = [stage.file(`${LOGIN}\n`, "auth"), stage.annex];
    const servicesFolder = writeFolder(PASS_FILES, `${dirname(authFile)}/services`);
    const flags = [`--services=${servicesFolder}`, `--auth-file=${authFile}`, `--allow-namespace=${stage.home}`];
    const settings = { servicesFolder, authFile, namespace, allowedNamespaces: [stage.home], pathPrefix: "" };
    const [address, timing] = [
      { host: "127.0.0.1", port: 0 },
      { timeoutMs: 600_000, settleMs: 0 },
    ];
    return serveUser(
      {
        args: [
          "broker",
          "run",
          "--listen=127.0.0.1:0",
          "--settle=0",
          `--sweep-every=${SWEEP_EVERY_MS / 1000}s`,
          "-n",
          namespace,
          ...flags,
        ],
        serve: (connect, log, signal) =>
          runBroker({ ...settings, address, timing, sweepEveryMs: SWEEP_EVERY_MS, connect, log, signal }),
      },
      { kubeconfig, apart },
      async (log, signal) => {
        const url = await poll(() => /"url":"(http:[^"]+)"/.exec(log())?.[1], signal);
        await errand(new Platform(url, signal), stage);
      },
    );
  };
}

const provideAndBind = brokerFor(async (platform, { home, told }) => {
  await platform.put(INSTANCE, {
    ...PASS,
    organization_guid: "org",
    space_guid: "space",
    context: { namespace: home },
  });
  await platform.put(BINDING, PASS);
  told.key = (await platform.call("GET", BINDING)).body.credentials.key;
});

async function openTenant(stage: Stage): Promise<void> {
  await stage.create({ ...NAMESPACE, metadata: { name: stage.home } });
}

export const BROKER: Scenario[] = [
  {
    name: "provision",
    usesAnnex: true,
    arrange: openTenant,
    start: provideAndBind,
    async verify(stage) {
      const keys = (await stage.list(SECRET)).flatMap(({ data }) => (data?.key ? atob(data.key) : []));
      expect(keys).toEqual([stage.told.key]);
    },
  },
  {
    name: "deprovision",
    usesAnnex: true,
    async arrange(stage, kubeconfig) {
      await openTenant(stage);
      const first = provideAndBind(stage, kubeconfig, false);
      await first.done.finally(first.stop);
    },
    start: brokerFor(async (platform) => {
      await platform.remove(BINDING);
      await platform.remove(INSTANCE);
    }),
    verify: async (stage) =>
      expect([...(await stage.list(SECRET)), ...(await stage.inAnnex(SECRET))].map(nameOf)).toEqual([]),
  },
];
