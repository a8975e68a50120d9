import { codeOf, messageOf } from "../../core/primitives/index.js";

const EXPLANATIONS: [code: RegExp, explanation: string][] = [
  [/^ECONNREFUSED$/, "connection refused"],
  [/^(ECONNRESET|EPIPE)$/, "the connection was cut"],
  [/^(ENOTFOUND|EAI_AGAIN)$/, "the host name does not resolve"],
  [/^E(HOST|NET)UNREACH$/, "no route to the host"],
  [/^ETIMEDOUT$/, "the connection timed out"],
  [/^CERT_HAS_EXPIRED$/, "its certificate has expired"],
  [/^ERR_TLS_CERT_ALTNAME_INVALID$/, "its certificate is for another name; check server or tls-server-name"],
  [
    /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)|CERT_SIGNATURE/,
    "its certificate is not signed by a trusted authority; check certificate-authority",
  ],
  [/ALERT_.*(CERTIFICATE|UNKNOWN_CA)/, "it did not accept the client certificate"],
  [/WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG/, "it does not speak TLS"],
  [/^HPE_/, "it does not speak HTTP"],
];

function explain(cause: unknown): string {
  const code = codeOf(cause) ?? "";
  return EXPLANATIONS.find(([pattern]) => pattern.test(code))?.[1] ?? (messageOf(cause).trim() || code);
}

/** An attempt that brought no answer from the API server. */
export class NetworkError extends Error {
  override readonly name = "NetworkError";
  /** Whether the request may have reached the server all the same. */
  readonly sent: boolean;

  constructor(cause: unknown, sent: boolean) {
    super(explain(cause), { cause });
    this.sent = sent;
  }
}
