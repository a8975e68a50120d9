import { createPrivateKey, X509Certificate } from "node:crypto";
import type { KubeObject } from "../../../core/k8s/object.js";
import { stringMapAt } from "../../../core/primitives/json.js";
import type { Validity } from "./issue-certificate.js";

/**
 * A serving Secret's `data`, in base64. `olmCAKey` is OLM's name for the trusted authorities' certificates. The
 * authority's key is kept too, so that a renewal changes no `caBundle` and old and new pods are both trusted.
 */
export type CertificateData = { "tls.crt": string; "tls.key": string; olmCAKey: string; "ca.key"?: string };

const DAY_MS = 24 * 60 * 60 * 1000;
const SERVING_DAYS = 730;
const AUTHORITY_DAYS = 20 * 365;
/** Wide, because nothing renews a certificate between two runs of pawl. */
const RENEWAL_DAYS = 180;

const encode = (text: string): string => Buffer.from(text).toString("base64");
const decode = (data = ""): string => Buffer.from(data, "base64").toString();

const PLACEHOLDER = encode("made when the release is applied");
export const PLACEHOLDER_CERTIFICATE: CertificateData = {
  "tls.crt": PLACEHOLDER,
  "tls.key": PLACEHOLDER,
  olmCAKey: PLACEHOLDER,
  "ca.key": PLACEHOLDER,
};

function certificatesIn(data: string | undefined): X509Certificate[] {
  const blocks = decode(data).match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

function hasKey(certificate: X509Certificate, key: string | undefined): boolean {
  try {
    return certificate.checkPrivateKey(createPrivateKey(decode(key)));
  } catch {
    return false;
  }
}

function lasts(certificate: X509Certificate, now: number, days: number): boolean {
  return Date.parse(certificate.validFrom) <= now && now + days * DAY_MS < Date.parse(certificate.validTo);
}

/** Backdated, for a cluster whose clock is behind. */
function validity(now: number, days: number): Validity {
  return { notBefore: new Date(now - DAY_MS), notAfter: new Date(now + days * DAY_MS) };
}

function keptCertificate(
  data: Readonly<Record<string, string>>,
  hosts: readonly string[],
  now: number,
): CertificateData | undefined {
  const { "tls.crt": certificate = "", "tls.key": key = "", olmCAKey = "", "ca.key": authorityKey } = data;
  const [serving] = certificatesIn(certificate);
  const isSound =
    serving &&
    lasts(serving, now, RENEWAL_DAYS) &&
    hasKey(serving, key) &&
    hosts.every((host) => serving.checkHost(host, { subject: "never" })) &&
    certificatesIn(olmCAKey).some((issuer) => lasts(issuer, now, RENEWAL_DAYS) && serving.verify(issuer.publicKey));
  if (!isSound) return undefined;
  return { "tls.crt": certificate, "tls.key": key, olmCAKey, ...(authorityKey ? { "ca.key": authorityKey } : {}) };
}

/** The certificate of the live Secret while it is sound, and else a new one. */
export async function certificateFor(
  hosts: readonly string[],
  live: KubeObject | undefined,
  now: number,
): Promise<CertificateData> {
  const data = stringMapAt(live, "data");
  const kept = keptCertificate(data, hosts, now);
  if (kept) return kept;

  const { issueAuthority, issueServing } = await import("./issue-certificate.js");
  const trusted = certificatesIn(data.olmCAKey).filter((each) => lasts(each, now, 0));
  const signer = trusted.find(
    (each) =>
      each.ca &&
      each.publicKey.asymmetricKeyDetails?.namedCurve === "prime256v1" &&
      lasts(each, now, SERVING_DAYS) &&
      hasKey(each, data["ca.key"]),
  );
  const authority = signer
    ? { certificate: signer.toString(), key: decode(data["ca.key"]) }
    : await issueAuthority(validity(now, AUTHORITY_DAYS));
  const serving = await issueServing(authority, hosts, validity(now, SERVING_DAYS));
  // Old pods go on serving under an earlier authority until they are replaced.
  const earlier = trusted.filter((each) => each !== signer).map((each) => each.toString());
  return {
    "tls.crt": encode(serving.certificate),
    "tls.key": encode(serving.key),
    olmCAKey: encode([authority.certificate, ...earlier].join("")),
    "ca.key": encode(authority.key),
  };
}
