import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import tls, { type SecureContext, type SecureContextOptions } from "node:tls";
import type { Environment } from "../../core/primitives/index.js";

/** Where Go looks, and so kubectl and Helm. The first bundle that exists counts, and every folder. */
const BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/pki/tls/cacert.pem",
  "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
  "/etc/ssl/cert.pem",
];
const FOLDERS = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** As in Go, a place that cannot be read adds no authority. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function readText(file: string | undefined): string {
  return (file && ifReadable(() => readFileSync(file, "latin1"))) ?? "";
}

function readSystemStore({ SSL_CERT_FILE: file, SSL_CERT_DIR: folders }: Environment): string[] {
  const bundle = (file ? [file] : BUNDLES).map(readText).find((text) => text !== "") ?? "";
  const files = (folders ? folders.split(delimiter) : FOLDERS).flatMap((folder) =>
    (ifReadable(() => readdirSync(folder)) ?? []).map((name) => join(folder, name)),
  );
  // The stores of macOS and Windows are not files. Node reads them from 22.15 on.
  const { getCACertificates } = tls as { getCACertificates?: (type: "system") => string[] };
  const native = process.platform === "linux" ? [] : (getCACertificates?.("system") ?? []);
  return [bundle, ...files.map(readText), ...native];
}

/** Node's own stay, since a container may have no store. Parsing is slow, so each is given once. */
function readAuthorities(env: Environment): string[] {
  const texts = [...tls.rootCertificates, readText(env.NODE_EXTRA_CA_CERTS), ...readSystemStore(env)];
  const all = texts.flatMap((text) => text.match(CERTIFICATE) ?? []);
  return [...new Map(all.map((pem) => [pem.replace(/\s/g, ""), pem])).values()];
}

let system: { places: string; authorities: string[]; anonymous?: SecureContext } | undefined;

export type Trust = Pick<SecureContextOptions, "ca" | "cert" | "key"> & { rejectUnauthorized?: boolean };

/** Trusts `ca` alone if there is one, and otherwise the system's store and Node's. */
export function loadSecureContext({ ca, cert, key, rejectUnauthorized }: Trust): SecureContext {
  // Go trusts any certificate that it is given as an authority, be it a root or not.
  const options = { cert, key, allowPartialTrustChain: true };
  if (ca || rejectUnauthorized === false) return tls.createSecureContext({ ...options, ca });
  const { env } = process;
  const places = JSON.stringify([env.SSL_CERT_FILE, env.SSL_CERT_DIR, env.NODE_EXTRA_CA_CERTS]);
  if (system?.places !== places) system = { places, authorities: readAuthorities(env) };
  if (cert) return tls.createSecureContext({ ...options, ca: system.authorities });
  return (system.anonymous ??= tls.createSecureContext({ ...options, ca: system.authorities }));
}
