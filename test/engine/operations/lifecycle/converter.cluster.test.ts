import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import * as x509 from "@peculiar/x509";
import { afterAll, describe, expect } from "vitest";
import { CRD } from "../../../../src/core/k8s/kinds.js";
import { type Bakery, MANY_RUNS, test } from "./bakery.js";
import { COUNT, mapOf, TEXT, version } from "./ovens.js";

const FIELDS: Record<string, string> = { v1: "image", v2: "picture", v3: "portrait" };
const inVersion = (name: string, storage: boolean) =>
  version(name, mapOf({ [FIELDS[name] as string]: TEXT, heat: COUNT }), { storage });

function converted({ spec, ...object }: any, apiVersion: string) {
  const [from = "", to = ""] = [object.apiVersion, apiVersion].map((each) => FIELDS[each.split("/")[1]]);
  return { ...object, apiVersion, spec: { heat: spec.heat, [to]: spec[from] } };
}

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign", "verify"]);
const certificate = await x509.X509CertificateGenerator.createSelfSigned({
  name: "CN=converter",
  keys,
  signingAlgorithm: algorithm,
  notBefore: new Date(Date.now() - 60_000),
  extensions: [new x509.SubjectAlternativeNameExtension([{ type: "ip", value: "127.0.0.1" }])],
});
const cert = certificate.toString("pem");
const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });

/** The converter at each path answers only while its operator runs. */
const runs = new Map<string, () => Promise<boolean>>();
const server = createServer({ cert, key }, (incoming, outgoing) => {
  const answer = async () => {
    const { request, ...review } = (await json(incoming)) as any;
    if (!(await runs.get(incoming.url?.split("?")[0] ?? "")?.())) return void outgoing.writeHead(503).end();
    const convertedObjects = request.objects.map((object: unknown) => converted(object, request.desiredAPIVersion));
    const response = { uid: request.uid, result: { status: "Success" }, convertedObjects };
    outgoing.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ ...review, response }));
  };
  answer().catch(() => outgoing.destroy());
});
await once(server.listen(0, "127.0.0.1"), "listening");
afterAll(() => server.close().closeAllConnections());

function converterOf(bakery: Bakery, tag: string) {
  const path = `/${bakery.home}/${tag}`;
  runs.set(path, async () => {
    const pods = await bakery.list({ apiVersion: "v1", kind: "Pod" });
    return pods.some(({ spec }) => spec.containers[0].image.endsWith(tag));
  });
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;
  const clientConfig = { url, caBundle: Buffer.from(cert).toString("base64") };
  return { conversion: { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } } };
}

async function install(bakery: Bakery) {
  const crd = bakery.crd([inVersion("v1", true), inVersion("v2", false)], converterOf(bakery, "1.0.0"));
  await bakery.apply([crd, ...bakery.permissions(), bakery.operator()]);
  return bakery.create(bakery.oven("main", { image: "rye", heat: 200 }));
}

async function outcome(bakery: Bakery, name: string) {
  await bakery.cluster.discover({ refresh: true });
  const { metadata, spec } = await bakery.get(bakery.oven("main", {}, {}, name));
  const { status } = await bakery.get({ ...CRD, name: bakery.crdName });
  await bakery.cluster.apply(bakery.oven("main", { heat: 200 }, {}, name), { fieldManager: "user" });
  // With its converter gone, it would hold up the namespace's deletion.
  await bakery.cluster.delete({ apiVersion: `${bakery.group}/${name}`, kind: "Oven", ...metadata });
  return { uid: metadata.uid, spec, stored: status.storedVersions };
}

describe.concurrent("a dropped stored version, with a converter", () => {
  const rest = (bakery: Bakery) => [...bakery.permissions(), bakery.operator({ tag: "2.0.0" })];

  test("is moved by the old converter, also if pawl is killed at its writes", MANY_RUNS, async ({ bakery }) => {
    const { uid } = (await install(bakery)).metadata;
    const source = bakery.source([bakery.crd([inVersion("v2", true)]), ...rest(bakery)]);

    const { finished } = await bakery.killedAtWrites(["apply", "app", source, "--repair"]);

    expect(finished?.outcome).toBe("succeeded");
    expect(await outcome(bakery, "v2")).toEqual({ uid, spec: { picture: "rye", heat: 200 }, stored: ["v2"] });
  });

  test("is mapped after the converter has done its part", async ({ bakery }) => {
    const { uid } = (await install(bakery)).metadata;
    const crd = bakery.crd([version("v2", mapOf({ drawing: TEXT, heat: COUNT }))]);

    await bakery.apply([crd, ...rest(bakery)], ...bakery.converting([{ move: "spec.picture", to: "spec.drawing" }]));

    expect(await outcome(bakery, "v2")).toEqual({ uid, spec: { drawing: "rye", heat: 200 }, stored: ["v2"] });
  });

  test("does not wait for a new converter that has yet to start", async ({ bakery }) => {
    const { uid } = (await install(bakery)).metadata;
    const crd = bakery.crd([inVersion("v2", false), inVersion("v3", true)], converterOf(bakery, "2.0.0"));

    await bakery.apply([crd, ...rest(bakery)], "--repair");

    expect(await outcome(bakery, "v3")).toEqual({ uid, spec: { portrait: "rye", heat: 200 }, stored: ["v2", "v3"] });
  });
});
