import { createHash, timingSafeEqual } from "node:crypto";

/** Any port will do, since a tunnel may change it. A rebound DNS name is told by the name alone. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

const digestOf = (text: string): Buffer => createHash("sha256").update(text).digest();

export interface Caller {
  method: string | undefined;
  host: string | undefined;
  token: string | null;
}

/** Why a request is turned away, if it is. The token is no cookie, which every port of the host would receive. */
export function refusalOf(caller: Caller, token: string): { status: number; message: string } | undefined {
  if (!LOOPBACK_HOST.test(caller.host ?? "")) return { status: 403, message: "Only localhost is served." };
  if (!timingSafeEqual(digestOf(caller.token ?? ""), digestOf(token)))
    return { status: 401, message: "Open the address that pawl ui printed, with its token." };
  return caller.method === "GET" ? undefined : { status: 405, message: "The dashboard only reads." };
}
