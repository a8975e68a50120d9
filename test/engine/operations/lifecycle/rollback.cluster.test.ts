import { describe, expect } from "vitest";
import { SECRET } from "../../../../src/core/k8s/kinds.js";
import { type Bakery, MANY_RUNS, test } from "./bakery.js";
import { COUNT, CRASHES, mapOf, TEXT, V1, version } from "./ovens.js";

const ROOMIER = version("v1", mapOf({ image: TEXT, heat: COUNT, fan: COUNT, steam: COUNT }));

const release = (bakery: Bakery, major: 1 | 2) => [
  bakery.crd([major === 1 ? V1 : ROOMIER]),
  ...bakery.permissions(),
  bakery.operator({ tag: `${major}.0.0` }),
  bakery.settings(`only-in-${major}`),
];

async function stateOf(bakery: Bakery) {
  const names = (await bakery.list(bakery.settings(""))).map(({ metadata }) => metadata.name);
  return {
    image: (await bakery.get(bakery.operator())).spec.template.spec.containers[0].image.split(":")[1],
    settings: names.filter((name) => name.startsWith("only")),
    hasNewCrd: JSON.stringify((await bakery.get(bakery.crd())).spec).includes("steam"),
  };
}

describe.concurrent("rollback", () => {
  test(
    "killed at its writes, goes back once, and keeps the newer CRD and its fields",
    MANY_RUNS,
    async ({ bakery }) => {
      await bakery.apply(release(bakery, 1));
      await bakery.apply(release(bakery, 2));
      const oven = await bakery.create(bakery.oven("main", { steam: 1 }));

      const { finished } = await bakery.killedAtWrites(["rollback", "app"]);

      expect(finished?.outcome).toBe("succeeded");
      expect(await bakery.states()).toEqual(["succeeded", "succeeded", "succeeded"]);
      expect(await stateOf(bakery)).toEqual({ image: "1.0.0", settings: ["only-in-1"], hasNewCrd: true });
      expect(await bakery.get(oven)).toMatchObject({ metadata: { uid: oven.metadata.uid }, spec: { steam: 1 } });
      const again = await bakery.watched(["rollback", "app"]);
      expect([again.status, again.writes]).toEqual([0, []]);
      expect((await bakery.pawl("rollback", "app", "--crds")).finished?.message).toMatch(/Refused.*field-pruned/);
    },
  );

  test("to a newer version brings that version's CRDs", async ({ bakery }) => {
    await bakery.apply(release(bakery, 1));
    await bakery.apply(release(bakery, 2));
    await bakery.succeeds("rollback", "app", "--crds");
    expect(await stateOf(bakery)).toMatchObject({ image: "1.0.0", hasNewCrd: false });

    await bakery.succeeds("rollback", "app", "2");

    expect(await stateOf(bakery)).toEqual({ image: "2.0.0", settings: ["only-in-2"], hasNewCrd: true });
  });

  test("on failure goes back, and still reports the failure", async ({ bakery }) => {
    await bakery.apply(release(bakery, 1));
    const broken = bakery.source([...release(bakery, 2), bakery.job("warm", { annotations: CRASHES })]);

    const { status, finished } = await bakery.pawl("apply", "app", broken, "--rollback-on-failure");

    expect([status, finished?.message]).toEqual([1, expect.stringMatching(/job\/warm.*Rolled app back/s)]);
    expect(await stateOf(bakery)).toEqual({ image: "1.0.0", settings: ["only-in-1"], hasNewCrd: true });
    expect(await bakery.get(bakery.job("warm"))).toBeUndefined();
    expect((await bakery.pawl("rollback", "app", "2")).stderr).toContain("revision 2 never succeeded");
  });
});

describe.concurrent("bad input", () => {
  async function expectRefused(bakery: Bakery, args: string[], words: RegExp) {
    const { status, stderr, writes } = await bakery.watched(args);
    expect({ status, stderr, writes }).toEqual({ status: 2, stderr: expect.stringMatching(words), writes: [] });
  }

  test("an unknown release or revision changes nothing", async ({ bakery }) => {
    await bakery.apply([bakery.settings("one")]);

    await expectRefused(bakery, ["rollback", "other"], /no release other/);
    await expectRefused(bakery, ["uninstall", "other"], /no release other/);
    await expectRefused(bakery, ["rollback", "app"], /no earlier revision/);
    await expectRefused(bakery, ["rollback", "app", "7"], /no revision 7. Those to go back to are 1/);
    await expectRefused(bakery, ["rollback", "app", "last"], /pawl history/);
    await expectRefused(bakery, ["uninstall", "app", "--keep-data", "--delete-data"], /cannot be used with/);
  });

  test("a damaged, missing or newer part of the ledger changes nothing", async ({ bakery }) => {
    await bakery.apply([bakery.settings("one")]);
    await bakery.apply([bakery.settings("one"), bakery.settings("two")]);
    const chunks = await bakery.list(SECRET, "pawl.dev/ledger-part=chunk");
    const expectBothRefused = async (words: RegExp) => {
      for (const command of ["rollback", "uninstall"]) await expectRefused(bakery, [command, "app"], words);
    };

    for (const chunk of chunks) await bakery.edit(chunk, { data: { content: btoa("crumbs") } });
    await expectBothRefused(/damaged: secret\/pawl.app.\S+ in \w+ does not match its checksum/);
    for (const { apiVersion, kind, metadata } of chunks) await bakery.cluster.delete({ apiVersion, kind, ...metadata });
    await expectBothRefused(/damaged: secret\/pawl.app.\S+ in \w+ is missing/);
    await bakery.edit(bakery.object("v1", "Secret", "pawl.app"), { data: { format: btoa("99") } });
    await expectBothRefused(/format 99.*newer pawl/);
  });
});
