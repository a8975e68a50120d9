import { rmSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { describe, expect } from "vitest";
import { bindingName, instanceName } from "../../../src/apps/broker/state/records.js";
import * as kinds from "../../../src/core/k8s/kinds.js";
import { pause } from "../../../src/io/http/abort.js";
import { ASYNC, bindingPath, eventually, instancePath, type Market, offer, test } from "./market.js";
import { CHART_SERVICE, EXAMPLES, object, PLAYBOOK, PLAYBOOK_SPEC, SERVICES, writeFolder } from "./services.js";

const [SERVER, PASS] = [offer("server"), offer("pass")];
const I = instancePath("i");
const B = bindingPath("i", "b");

const imageOf = (pod: any): string => pod.spec.containers[0].image;

function waitingOn(market: Market, path: string, pattern: RegExp) {
  return eventually(async () => expect((await market.poll(path)).body.description).toMatch(pattern));
}

function loseRecord(market: Market, name: string) {
  return market.cluster.delete({ ...kinds.SECRET, namespace: market.home, name });
}

describe.concurrent("operations", () => {
  test("another replica finishes what a dead one began, and the count never falls", async ({ market }) => {
    await market.open();
    const started = await market.provision("i", SERVER, { parameters: { delay: "8s" } });
    const seen: string[] = [];
    const finished = market.finish(I, started, seen);
    await waitingOn(
      market,
      I,
      /^Working towards small: \d of \d done \(\d+% complete\), waiting on deployment\/server-\w+: 0 of 1/,
    );
    await market.start(1);
    await market.kill(0);

    expect((await finished).state).toBe("succeeded");
    const counts = seen.flatMap((line) => /: (\d+) of \d+ done/.exec(line)?.[1] ?? []).map(Number);
    expect(counts).toEqual(counts.toSorted((a, b) => a - b));
    const { release } = started.body.metadata.attributes;
    expect(JSON.parse((await market.pawl("history", release, "-n", market.tenant, "-o", "json")).stdout)).toMatchObject(
      [{ state: "succeeded" }],
    );
  });

  test("a replica that is told to stop frees its Leases", async ({ market }) => {
    await market.open();
    await market.provision("i", SERVER, { parameters: { outcome: "unready" } });
    await waitingOn(market, I, /waiting on deployment/);

    expect((await market.kill(0, "SIGTERM")).status).toBe(0);
    expect((await market.contents()).filter(({ kind }) => kind === "Lease")).toEqual([]);
  });

  test("a deletion stops a provision at any point, and leaves nothing", async ({ market }) => {
    await market.open({ replicas: 2 });
    await Promise.all(
      [0, 30, 60, 100, 150, 250, 400, 700, 1500].map(async (delay) => {
        const id = `after-${delay}`;
        const started = await market.provision(id, SERVER, { context: {}, parameters: { delay: "1h" } });
        await pause(delay);
        const removal = await market.remove(instancePath(id), SERVER);
        expect((await market.poll(instancePath(id), started.body.operation)).body.state ?? "failed").toBe("failed");
        expect(await market.finish(instancePath(id), removal)).toEqual({ state: "gone" });
      }),
    );
    await market.expectNothingLeft();
  });

  test("a failed provision says why, cannot be bound, and can be deleted", async ({ market }) => {
    await market.open();
    const failed = await market.finish(I, market.provision("i", SERVER, { parameters: { outcome: "image-pull" } }));

    expect(failed).toEqual({ state: "failed", description: expect.stringMatching(/deployment\/server-.*pull/i) });
    expect([(await market.call("GET", I)).status, (await market.bind("i", "b", SERVER)).status]).toEqual([404, 422]);
    await market.deprovisioned("i", SERVER);
    await market.expectNothingLeft();
  });

  test("an update is checked first, and one that fails is taken back", async ({ market }) => {
    await market.open();
    await market.provisioned("i", SERVER);
    const updated = (parameters: object) => market.finish(I, market.update("i", { service_id: "server", parameters }));

    expect(await updated({ track: "two" })).toEqual({
      state: "failed",
      description: expect.stringMatching(/^Refused, with nothing changed.*immutable-field.*selector/),
      instance_usable: true,
      update_repeatable: false,
    });
    expect(await updated({ text: "new", outcome: "crash" })).toMatchObject({
      state: "failed",
      description: expect.stringContaining("Rolled"),
      instance_usable: true,
    });
    expect((await market.call("GET", I)).body.parameters).toEqual({});
    expect((await market.list(kinds.CONFIG_MAP, market.tenant)).flatMap(({ data }) => data.text ?? [])).toEqual([
      "hello",
    ]);
  });

  test("a failed bind is a 500 that an unbind clears, and an unbind stops a slow bind", async ({ market }) => {
    await market.open();
    await market.provisioned("i", SERVER);

    expect(await market.bind("i", "b", { ...SERVER, parameters: { bind: "crash" } })).toMatchObject({
      status: 500,
      body: { description: expect.stringContaining("job/") },
    });
    expect([(await market.call("GET", B)).status, (await market.remove(B, SERVER, "")).status]).toEqual([404, 200]);
    await market.bind("i", "b", { ...SERVER, parameters: { delay: "1h" } }, ASYNC);
    await waitingOn(market, B, /waiting on job/);
    expect(await market.finish(B, market.remove(B, SERVER))).toEqual({ state: "gone" });
    expect([(await market.poll(B)).status, await market.list(kinds.JOB, market.tenant)]).toEqual([410, []]);
  });

  test("a login that cannot be revoked keeps its binding, but not its instance", async ({ market }) => {
    await market.open();
    await market.provisioned("i", SERVER);
    await market.bind("i", "b", { ...SERVER, parameters: { unbind: "crash" } });

    expect([(await market.remove(B, SERVER, "")).status, (await market.poll(B)).body.state]).toEqual([500, "failed"]);
    await market.deprovisioned("i", SERVER);
    await market.expectNothingLeft();
  });

  test("nor does an unbind Job that can no longer be filled in keep its instance", async ({ market }) => {
    await market.open();
    await market.provisioned("i", PASS);
    await market.bind("i", "b", PASS);
    await market.kill(0);
    const unbind = object("v1", "ConfigMap", { data: { a: "for ${binding.parameters.label}" } }, "${binding.name}");
    writeFolder({ "services/pass/unbind/late.yaml": unbind }, market.folder);
    await market.start(0);

    expect((await market.finish(B, market.remove(B, PASS))).description).toMatch(/label is needed/);
    await market.deprovisioned("i", PASS);
    await market.expectNothingLeft();
  });

  test("a binding and its instance can be deleted while their namespace terminates", async ({ market }) => {
    await market.open();
    await market.provisioned("i", SERVER);
    await market.bind("i", "b", SERVER);
    // It holds the namespace, as a ServiceBinding does that waits for the broker.
    const holder = { namespace: market.tenant, name: "holder" };
    await market.cluster.create({
      ...kinds.SERVICE_ACCOUNT,
      metadata: { ...holder, finalizers: ["test.example/hold"] },
    });
    await market.cluster.delete({ ...kinds.NAMESPACE, name: market.tenant });
    await eventually(async () =>
      expect((await market.contents()).filter(({ metadata }) => metadata.namespace === market.tenant)).toEqual([]),
    );

    expect(await market.finish(B, market.remove(B, SERVER))).toEqual({ state: "gone" });
    await market.deprovisioned("i", SERVER);
    await market.expectNothingLeft();
    const body = { metadata: { finalizers: null } };
    await market.cluster.patch({ ...kinds.SERVICE_ACCOUNT, ...holder }, { type: "merge", body });
  });

  test("bindings and instances can be deleted after their service has been withdrawn", async ({ market }) => {
    await market.open();
    await Promise.all([market.provisioned("i", PASS), market.provisioned("s", SERVER)]);
    await Promise.all([
      market.bind("i", "b", PASS),
      market.bind("i", "left", PASS),
      market.bind("s", "b", SERVER),
      market.bind("s", "stuck", { ...SERVER, parameters: { unbind: "crash" } }),
    ]);
    await market.kill(0);
    for (const name of ["pass", "server"]) rmSync(join(market.folder, "services", name), { recursive: true });
    await market.start(0);

    const unbound = async (path: string, wanted: typeof PASS) =>
      (await market.finish(path, market.remove(path, wanted))).state;
    const states = [unbound(B, PASS), ...["b", "stuck"].map((id) => unbound(bindingPath("s", id), SERVER))];
    // The one that fails shows that the unbind Job still runs.
    expect(await Promise.all(states)).toEqual(["gone", "gone", "failed"]);
    await Promise.all([market.deprovisioned("i", PASS), market.deprovisioned("s", SERVER)]);
    await market.expectNothingLeft();
  });

  test("a sweep fixes what holds no data, and an instance without a record can still be deleted", async ({
    market,
  }) => {
    await market.open({ flags: ["--sweep-every=0"] });
    for (const id of ["well", "lost", "forgotten"]) {
      await market.provisioned(id, PASS);
      await market.bind(id, "b", PASS);
    }
    const sweep = async (...flags: string[]) => {
      const { status, stdout } = await market.pawl("broker", "sweep", "-n", market.home, "-o", "json", ...flags);
      return [status, ...JSON.parse(stdout).orphans.map(({ kind, isMended }: any) => `${kind} ${isMended}`)];
    };
    expect(await sweep()).toEqual([0]);
    for (const name of [instanceName("lost"), instanceName("forgotten"), bindingName("forgotten", "b")])
      await loseRecord(market, name);

    expect(await sweep("--dry-run")).toEqual([1, "binding false", "release false", "instance false", "instance false"]);
    expect(await sweep()).toEqual([1, "binding true", "release true", "instance false", "instance false"]);
    await market.deprovisioned("lost", PASS);
    expect(await sweep("--delete-data")).toEqual([0, "instance true"]);
    expect((await market.call("GET", bindingPath("well", "b"))).status).toBe(200);
    await market.deprovisioned("well", PASS);
    await market.expectNothingLeft();
  });

  test("a running broker's sweep spares a backup that is being restored in any order", async ({ market }) => {
    await market.open({ flags: ["--sweep-every=200ms"] });
    await market.provisioned("i", PASS);
    const { credentials } = (await market.bind("i", "b", PASS)).body;
    const backup = await market.list(kinds.SECRET, market.home, "pawl.dev/broker-kind");
    for (const { metadata } of backup) await loseRecord(market, metadata.name);
    const reported = (kind: string) =>
      eventually(() => expect(market.replicas[0]!.log()).toContain(`"msg":"Orphan","kind":"${kind}"`));
    const restore = (name: string) => {
      const { metadata, ...secret } = backup.find((each) => each.metadata.name === name);
      return market.cluster.create({ ...secret, metadata: { name, namespace: market.home, labels: metadata.labels } });
    };

    await reported("release");
    await restore(bindingName("i", "b"));
    await reported("binding");
    await restore(instanceName("i"));

    expect((await market.call("GET", bindingPath("i", "b"))).body.credentials).toEqual(credentials);
    expect((await market.pawl("broker", "sweep", "-n", market.home, "--dry-run")).status).toBe(0);
    expect(market.replicas[0]!.log()).not.toMatch(/"level":"info".*"msg":"Orphan"/);
    await market.deprovisioned("i", PASS);
    await market.expectNothingLeft();
  });

  test("a record of a newer format is named, and left alone", async ({ market }) => {
    await market.open({ flags: ["--sweep-every=500ms"] });
    await market.provisioned("i", PASS);
    const ref = { ...kinds.SECRET, namespace: market.home, name: instanceName("i") };
    await market.cluster.patch(ref, { type: "merge", body: { stringData: { format: "2" } } });

    expect(await market.remove(I, PASS)).toMatchObject({
      status: 500,
      body: { description: expect.stringContaining("needs a newer pawl") },
    });
    await eventually(async () => expect((await market.call("GET", "/metrics")).body).toContain("broker_orphans 1"));
  });

  test("a chart is a service too", async ({ market }) => {
    await market.open({ services: CHART_SERVICE });
    const chart = offer("chart");
    await market.provisioned("i", chart, { parameters: { text: "helm" } });

    expect((await market.bind("i", "b", chart)).body).toEqual({ credentials: { made: "by-helm" } });
    expect((await market.provision("j", chart, { parameters: { text: "x\nkind: Pod" } })).status).toBe(400);
    await market.deprovisioned("i", chart);
    await market.expectNothingLeft();
  });

  test("a playbook's pod runs once for each action, with no password in its spec", async ({ market }) => {
    const apb = { image: "localhost/counted:1", launch_on_bind: true };
    await market.open({
      services: { ...SERVICES, "apb/apb.yml": PLAYBOOK_SPEC, "apb/service.yaml": { format: 1, apb } },
    });
    const [pods, stop] = [new Map<string, any>(), new AbortController()];
    const watching = (async () => {
      for await (const event of market.cluster.watch(kinds.POD, { signal: stop.signal }))
        if (
          event.type === "changed" &&
          event.object.metadata.name.startsWith("bundle-") &&
          imageOf(event.object) === apb.image
        )
          pods.set(event.object.metadata.uid!, event.object);
    })();
    expect((await market.provision("i", PLAYBOOK, { parameters: { secret: "{{ lookup() }}" } })).status).toBe(400);
    const started = await market.provision("i", PLAYBOOK, { context: {}, parameters: { secret: "hunter2-hunter2" } });
    await eventually(() => expect(pods.size).toBe(1));
    await market.kill(0);
    await market.start(0);

    expect((await market.finish(I, started)).state).toBe("succeeded");
    expect((await market.bind("i", "b", PLAYBOOK)).status).toBe(201);
    await market.deprovisioned("i", PLAYBOOK);
    stop.abort();
    await watching;
    expect([...pods.values()].map(({ spec }) => spec.containers[0].args[0])).toEqual([
      "provision",
      "bind",
      "unbind",
      "deprovision",
    ]);
    expect(JSON.stringify([...pods.values()])).not.toContain("hunter2");
    for (const { metadata } of pods.values()) market.namespaces.add(metadata.namespace);
    await market.expectNothingLeft();
  });

  test("a playbook's action runs the image that its service names now", async ({ market }) => {
    const named = (image: string) => ({ "service.yaml": { format: 1, apb: { image } }, "apb.yml": PLAYBOOK_SPEC });
    await market.open({ services: named("localhost/tpyo:1") });
    await market.provisioned("i", PLAYBOOK, { parameters: { secret: "s" } });
    await market.kill(0);
    writeFolder(named("localhost/mended:1"), join(market.folder, "services"));
    await market.start(0);

    const removed = market.deprovisioned("i", PLAYBOOK);
    const stop = new AbortController();
    const images = new Set<string>();
    const watching = (async () => {
      for await (const event of market.cluster.watch(kinds.POD, { signal: stop.signal }))
        if (event.type === "changed") images.add(imageOf(event.object));
    })();
    await removed.finally(() => stop.abort());
    await watching;
    expect([images.has("localhost/mended:1"), images.has("localhost/tpyo:1")]).toEqual([true, false]);
  });

  test("its own manifests install, and uninstall", async ({ market }) => {
    await market.open({ replicas: 0 });
    const place = ["-n", market.home];
    const printed = await market.pawl(
      "broker",
      "manifests",
      "--image=localhost/pawl:1",
      `--services=${EXAMPLES}`,
      `--auth-file=${market.folder}/auth`,
      ...place,
    );
    expect(loadAll(printed.stdout).map(({ kind }: any) => kind)).toContain("Deployment");
    writeFolder({ "broker.yaml": printed.stdout }, market.folder);

    expect(await market.pawl("apply", "broker", `${market.folder}/broker.yaml`, "--settle=0", ...place)).toMatchObject({
      status: 0,
    });
    expect(await market.pawl("uninstall", "broker", ...place)).toMatchObject({ status: 0 });
  });
});
