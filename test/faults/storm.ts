import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { Random } from "../core/schema/random.js";
import { selfSigned } from "../io/kube/certificates.js";
import { EXPIRY_FRAME, type Fault, type FaultProxy, type Secured } from "../support/fault-proxy.js";
import { isWrite, type Sent } from "./requests.js";
import type { Stage } from "./scenario.js";

interface Moment extends Sent {
  random: Random;
  proxy: FaultProxy;
}

const refusal = (code: number, reason: string, message: string) => ({
  status: code,
  body: { apiVersion: "v1", kind: "Status", code, reason, message },
});

const ETCD_TIMEOUT = refusal(500, "", "etcdserver: request timed out");

/** Each gives undefined where a real server or network could not do it. */
const FAULTS = {
  "dropped connection": () => "drop",
  "lost answer": ({ request }) => (isWrite(request) ? "drop-answer" : undefined),
  // A creation gets one when admission's update of a quota's usage loses a race.
  "409": ({ request }) => {
    const isCreate = request.method === "POST" || request.path.endsWith(`/namespaces/${request.body?.metadata?.name}`);
    if (!isWrite(request) || (isCreate && !/\/namespaces\/[^/]+\//.test(request.path))) return undefined;
    const subject = isCreate ? 'resourcequotas "quota"' : "the object";
    return refusal(409, "Conflict", `Operation cannot be fulfilled on ${subject}: the object has been modified`);
  },
  "429": ({ random }) => ({
    ...refusal(429, "TooManyRequests", "Too many requests, please try again later."),
    headers: { "retry-after": random.pick(["0", "1"]) },
  }),
  "500": ({ random }) =>
    random.pick([ETCD_TIMEOUT, refusal(500, "InternalError", "Internal error occurred: injected")]),
  "500 after the write": ({ request }) => (isWrite(request) ? { ...ETCD_TIMEOUT, lands: true } : undefined),
  delay: ({ random }) => ({ delayMs: 50 + random.below(1500) }),
  "expired watch": ({ request, random, proxy }) => {
    if (request.query.watch)
      return random.pick([refusal(410, "Expired", "too old resource version"), { status: 200, body: EXPIRY_FRAME }]);
    return proxy.openWatches() > 0 ? (proxy.cutWatches("expire"), "pass") : undefined;
  },
  "cut watch": ({ random, proxy }) =>
    proxy.openWatches() > 0 ? (proxy.cutWatches(random.pick(["reset", "end"] as const)), "pass") : undefined,
} satisfies Record<string, (moment: Moment) => Fault>;

type Kind = keyof typeof FAULTS | "expired token";

export const KINDS = [...Object.keys(FAULTS), "expired token"] as Kind[];

/** So that every storm ends, and no request fails for longer than a client should try. */
const [MAX_FAULTS, MAX_IN_A_ROW] = [25, 2];

let certificate: ReturnType<typeof selfSigned> | undefined;

/** Passing faults. What befalls a request depends on the seed and on its name, and not on its place among others. */
export class Storm {
  readonly struck: { kind: Kind; name: string }[] = [];
  readonly #seed: number;
  readonly #kinds: Kind[];
  readonly #rate: number;
  readonly #tokenFile: string;
  readonly #inARow = new Map<string, number>();
  #token = "first";

  constructor(seed: number, stage: Stage) {
    const random = new Random(seed);
    this.#seed = seed;
    // Every kind leads in turn, with company that the seed picks.
    this.#kinds = [KINDS[seed % KINDS.length]!, ...random.some(KINDS, 0.3)];
    this.#rate = random.pick([0.1, 0.2, 0.4]);
    this.#tokenFile = stage.file(this.#token, "token");
  }

  async secured(): Promise<Secured> {
    return { ...(await (certificate ??= selfSigned("localhost"))), user: { tokenFile: this.#tokenFile } };
  }

  faultFor(sent: Sent, proxy: FaultProxy): Fault {
    const { name, request } = sent;
    const random = new Random(createHash("sha256").update(`${this.#seed} ${name}`).digest().readUInt32BE());
    // Writes and watches are few among the reads, and are where a fault can do harm.
    const rate = isWrite(request) || request.query.watch ? this.#rate : this.#rate / 4;
    const [target, kind] = [`${request.method} ${request.path}`, random.pick(this.#kinds)];
    const inARow = this.#inARow.get(target) ?? 0;
    const isDue = random.chance(rate) && this.struck.length < MAX_FAULTS && inARow < MAX_IN_A_ROW;
    if (isDue && kind === "expired token") this.#expireToken(name);
    if (request.headers.authorization !== `Bearer ${this.#token}`) return refusal(401, "Unauthorized", "Unauthorized");
    const fault = isDue && kind !== "expired token" ? FAULTS[kind]({ ...sent, random, proxy }) : undefined;
    this.#inARow.set(target, fault ? inARow + 1 : 0);
    if (fault) this.struck.push({ kind, name });
    return fault;
  }

  /** Once, as tokens last longer than a run. The kubelet has by then put a new one in the file. */
  #expireToken(name: string): void {
    if (this.#token !== "first") return;
    writeFileSync(this.#tokenFile, (this.#token = "second"));
    this.struck.push({ kind: "expired token", name });
  }
}
