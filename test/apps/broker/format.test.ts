import { readFileSync } from "node:fs";
import { expect } from "vitest";
import * as kinds from "../../../src/core/k8s/kinds.js";
import { bindingPath, eventually, instancePath, offer, test } from "./market.js";
import { PLAYBOOK, PLAYBOOK_SPEC, SERVICES } from "./services.js";

const FIXTURE = new URL("../../fixtures/broker-format-1/secrets.json", import.meta.url);
const [ID, PASS] = ["team/one", offer("pass")];

// Users' clusters hold records like these. A change that breaks this test needs a migration, and not a new fixture.
test("records of format 1 still open whole, resume and can be deleted", async ({ market }) => {
  const apb = { "apb/apb.yml": PLAYBOOK_SPEC, "apb/service.yaml": { format: 1, apb: { image: "localhost/none:1" } } };
  await market.open({ services: { ...SERVICES, ...apb } });
  for (const secret of JSON.parse(readFileSync(FIXTURE, "utf8")))
    await market.cluster.create({ ...secret, metadata: { ...secret.metadata, namespace: market.home } });
  const fetched = async (path: string) => (await market.call("GET", path)).body;
  const place = { namespace: "pass-6497785bc1aa", release: "pass-6497785bc1aa" };

  expect(await fetched(instancePath(ID))).toEqual({
    ...offer("pass", "large"),
    parameters: { text: "second" },
    maintenance_info: { version: "2.0.0" },
    metadata: { attributes: place },
  });
  expect((await market.poll(instancePath(ID), "provision-33c7a5f2960e7356")).body.state).toBe("succeeded");
  expect(await fetched(bindingPath(ID, "second"))).toEqual({
    credentials: { key: "2awevEHg44EIdOVZZ8rXwraGAOkUTZdi" },
    metadata: { expires_at: "2026-12-25T20:39:54.1Z", renew_before: "2026-12-25T20:27:54.1Z" },
    parameters: { label: "mine" },
  });
  const repeats = [
    await market.bind(ID, "first", { ...PASS, parameters: { label: "mine" }, app_guid: "app" }),
    await market.bind(ID, "second", { predecessor_binding_id: "first" }),
    await market.provision("playbook", PLAYBOOK, { context: {}, parameters: { secret: "made-up-secret" } }),
  ];
  expect(repeats.map(({ status }) => status)).toEqual([200, 200, 200]);

  await eventually(async () =>
    expect((await market.poll(instancePath("unfinished"), "provision-2166ae77e706e5aa")).body.state).toBe("succeeded"),
  );
  const { release: name, namespace } = (await fetched(instancePath("unfinished"))).metadata.attributes;
  const made: any = await market.cluster.get({ ...kinds.SECRET, namespace, name });
  expect(atob(made.data.password)).toBe("JTHGJrH1C7CnuEhIPIB1JyKsRqvKQIGw");

  await Promise.all([
    market.deprovisioned(ID, PASS),
    market.deprovisioned("playbook", PLAYBOOK),
    market.deprovisioned("unfinished", offer("server")),
  ]);
  await market.expectNothingLeft();
});
