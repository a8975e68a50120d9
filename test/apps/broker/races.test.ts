import { describe, expect } from "vitest";
import { instanceName } from "../../../src/apps/broker/state/records.js";
import { SECRET } from "../../../src/core/k8s/kinds.js";
import { type Intercept, type ProxiedRequest, startProxy } from "../../support/fault-proxy.js";
import { runPawl } from "../../support/pawl.js";
import { bindingPath, eventually, type Market, offer, test } from "./market.js";

const [NOTE, PASS] = [offer("note"), offer("pass")];

const deletesBinding = ({ method, path }: ProxiedRequest) => method === "DELETE" && path.includes("/secrets/binding-");

/** Lets no deletion of a binding's record through until two have come, so both callers have read the same record. */
function inStep(): Intercept {
  const held: (() => void)[] = [];
  return (request) =>
    deletesBinding(request)
      ? new Promise<void>((resolve) => {
          if (held.push(resolve) >= 2) for (const release of held) release();
        })
      : undefined;
}

async function openThrough(market: Market, replicas: number, intercept: Intercept) {
  const proxy = await startProxy(market.kubeconfig, intercept);
  await market.open({ replicas: 0, flags: ["--sweep-every=0"] });
  await Promise.all(Array.from({ length: replicas }, (_, index) => market.start(index, proxy.kubeconfig)));
  return proxy;
}

describe.concurrent("a record that is gone by the time it is deleted", () => {
  test("of two unbinds, one gets 200 and the other 410", async ({ market, onTestFinished }) => {
    const proxy = await openThrough(market, 2, inStep());
    onTestFinished(() => proxy.close());
    await market.provisioned("i", NOTE);
    await market.bind("i", "b", NOTE);

    const replies = await Promise.all([1, 2].map(() => market.remove(bindingPath("i", "b"), NOTE)));
    expect(replies.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 410]);
  });

  test("of two sweeps, both succeed and one says that it removed it", async ({ market, onTestFinished }) => {
    const proxy = await openThrough(market, 1, inStep());
    onTestFinished(() => proxy.close());
    await market.provisioned("i", NOTE);
    await market.bind("i", "b", NOTE);
    await market.cluster.delete({ ...SECRET, namespace: market.home, name: instanceName("i") });

    const sweep = async () => {
      const args = ["broker", "sweep", "-n", market.home, "-o", "json"];
      const { orphans } = JSON.parse((await runPawl(args, { KUBECONFIG: proxy.kubeconfig })).stdout);
      return orphans.find(({ kind }: any) => kind === "binding");
    };
    expect(await Promise.all([sweep(), sweep()])).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ isMended: true, remedy: "Removed its record." }),
        expect.objectContaining({ isMended: true, remedy: "It has gone meanwhile." }),
      ]),
    );
  });

  test("an unbind whose last write loses its answer counts as a success", async ({ market, onTestFinished }) => {
    let deletions = 0;
    const proxy = await openThrough(market, 1, (request) =>
      deletesBinding(request) && ++deletions === 1 ? "drop-answer" : undefined,
    );
    onTestFinished(() => proxy.close());
    await market.provisioned("i", PASS);
    await market.bind("i", "b", PASS);

    const path = bindingPath("i", "b");
    expect(await market.finish(path, market.remove(path, PASS))).toEqual({ state: "gone" });
    await eventually(() => expect(market.replicas[0]!.log()).toMatch(/Operation succeeded.*"operation":"unbind-/));
    expect(proxy.requests.filter(deletesBinding).map(({ status }) => status)).toEqual([200, 404]);
  });
});
