import { once } from "node:events";
import { connect, createServer } from "node:tls";
import { expect, it } from "vitest";
import { SECRET } from "../../../src/core/k8s/kinds.js";
import {
  type CertificateData,
  certificateFor,
  PLACEHOLDER_CERTIFICATE,
} from "../../../src/inputs/sources/bundle/certificates.js";
import { listen } from "../../io/kube/fixtures.js";

const HOST = "kiln-operator-service.studio.svc";
const daysAgo = (days: number) => Date.now() - days * 24 * 60 * 60 * 1000;
const pem = (data: string) => Buffer.from(data, "base64").toString();
const issue = (now: number, data?: object, host = HOST) =>
  certificateFor([host], data && { ...SECRET, metadata: { name: "cert" }, data }, now);

/** Whether a client with the `caBundle` of `trusting` completes a TLS handshake with a pod that mounts `serving`. */
async function isTrusted(serving: CertificateData, trusting: CertificateData): Promise<boolean> {
  const port = await listen(createServer({ cert: pem(serving["tls.crt"]), key: pem(serving["tls.key"]) }));
  const socket = connect({ host: "127.0.0.1", port, servername: HOST, ca: pem(trusting.olmCAKey) });
  return once(socket, "secureConnect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

it("makes a certificate that its own authority alone vouches for", async () => {
  const made = await issue(daysAgo(0));
  expect(await isTrusted(made, made)).toBe(true);
  expect(await isTrusted(made, await issue(daysAgo(0)))).toBe(false);
});

it("keeps a certificate that has more than 180 days left", async () => {
  const old = await issue(daysAgo(549));
  expect(await issue(daysAgo(0), old)).toEqual(old);
});

it.each([551, 800])("renews one that is %i days old, under the same caBundle", async (days) => {
  const old = await issue(daysAgo(days));
  const renewed = await issue(daysAgo(0), old);
  expect(renewed["tls.crt"]).not.toBe(old["tls.crt"]);
  expect(renewed.olmCAKey).toBe(old.olmCAKey);
  expect(await isTrusted(renewed, old)).toBe(true);
});

it("trusts old and new pods when it renews a certificate that OLM made, whose authority's key is gone", async () => {
  const { "ca.key": _, ...old } = await issue(daysAgo(600));
  const renewed = await issue(daysAgo(0), old);
  expect(renewed["tls.crt"]).not.toBe(old["tls.crt"]);
  expect([await isTrusted(old, renewed), await isTrusted(renewed, renewed)]).toEqual([true, true]);
});

it("replaces a certificate that cannot serve", async () => {
  const [sound, foreign] = [await issue(daysAgo(0)), await issue(daysAgo(0), undefined, "other.svc")];
  const broken = [
    foreign,
    { ...sound, "tls.key": foreign["tls.key"] },
    { ...sound, olmCAKey: foreign.olmCAKey },
    PLACEHOLDER_CERTIFICATE,
    {},
  ];
  for (const data of broken) {
    const made = await issue(daysAgo(0), data);
    expect(await isTrusted(made, made)).toBe(true);
  }
});
