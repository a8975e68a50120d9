import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { codeOf, InputError, messageOf } from "../../core/primitives/index.js";
import type { DoctorView, ScanView } from "../../core/release/reports/dashboard.js";
import { PATIENCES_MS } from "../../core/release/reports/dashboard.js";
import type { DoctorOptions } from "../../engine/operations/doctor.js";
import { Timelines } from "../../engine/operations/timeline.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { dashboardHtml, pageJson } from "../report/html.js";
import { Board } from "./board.js";
import { Broadcast } from "./broadcast.js";

/** Any port will do, since a tunnel may change it. A rebound DNS name is told by the name alone. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

const digestOf = (text: string): Buffer => createHash("sha256").update(text).digest();

export interface Caller {
  method: string | undefined;
  host: string | undefined;
  token: string | null;
}

/** Why a request is turned away, if it is. The token is no cookie, which every port of the host would receive. */
function refusalOf(caller: Caller, token: string): { status: number; message: string } | undefined {
  if (!LOOPBACK_HOST.test(caller.host ?? "")) return { status: 403, message: "Only localhost is served." };
  if (!timingSafeEqual(digestOf(caller.token ?? ""), digestOf(token)))
    return { status: 401, message: "Open the address that pawl ui printed, with its token." };
  return caller.method === "GET" ? undefined : { status: 405, message: "The dashboard only reads." };
}

/** `doctor` and `scan` read a great deal, so those who ask at the same time share one run. */
function sharedRun<Result>(
  namespace: string | undefined,
  run: () => Promise<Result>,
): () => Promise<Result & { at: string }> {
  let running: Promise<Result & { at: string }> | undefined;
  const start = async (): Promise<Result & { at: string }> => ({
    ...(await run()),
    namespace,
    at: new Date().toISOString(),
  });
  return () => (running ??= start().finally(() => (running = undefined)));
}

async function diagnose(cluster: Cluster, options: DoctorOptions): Promise<Omit<DoctorView, "at">> {
  const { doctor } = await import("../../engine/operations/doctor.js");
  return doctor(cluster, { ...options, patienceName: "patience, chosen above," }).catch((error: unknown) => {
    if (!(error instanceof InputError) || error.code !== "no-namespace") throw error;
    return { verdict: "pass", findings: [], notChecked: [], isGone: true };
  });
}

const LOOPBACK = "127.0.0.1";
const HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": "frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

export interface DashboardOptions {
  /** Every namespace unless given. */
  namespace?: string;
  /** A free one unless given. */
  port?: number;
  signal: AbortSignal;
}

type Route = (response: ServerResponse, query: URLSearchParams) => void | Promise<void>;

function begin(response: ServerResponse, status: number, type: string): ServerResponse {
  return response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` });
}

function routesOf(cluster: Cluster, { namespace, signal }: DashboardOptions, pages: Broadcast): Map<string, Route> {
  const page = dashboardHtml();
  const timelines = new Timelines(cluster);
  const doctors = new Map(
    PATIENCES_MS.map((patienceMs) => [
      patienceMs,
      sharedRun(namespace, () => diagnose(cluster, { namespace, patienceMs, signal })),
    ]),
  );
  const doctor: Route = async (response, query) => {
    const run = doctors.get(Number(query.get("patience") ?? PATIENCES_MS[0]));
    if (!run) throw new InputError("there is no such patience");
    json(response, await run());
  };
  const runScan: () => Promise<ScanView> = sharedRun(namespace, async () =>
    (await import("../../engine/operations/scan/scan.js")).scan(cluster, { namespace, signal }),
  );
  const json = (response: ServerResponse, value: unknown): void =>
    void begin(response, 200, "application/json").end(pageJson(value));
  const release: Route = async (response, query) => {
    const id = { name: query.get("name") ?? "", namespace: query.get("namespace") ?? "" };
    if (id.namespace !== (namespace ?? id.namespace)) throw new InputError(`this dashboard shows only ${namespace}`);
    const revision = query.get("revision");
    json(response, await timelines.read(id, revision ? Number(revision) : undefined, { signal }));
  };
  return new Map<string, Route>([
    ["/", (response) => void begin(response, 200, "text/html").end(page)],
    ["/api/overview", (response) => pages.add(begin(response, 200, "text/event-stream"))],
    ["/api/release", release],
    ["/api/doctor", doctor],
    ["/api/scan", async (response) => json(response, await runScan())],
  ]);
}

async function answer(
  { url = "", method, headers }: IncomingMessage,
  response: ServerResponse,
  { routes, token }: { routes: Map<string, Route>; token: string },
): Promise<void> {
  const fail = (status: number, message: string): void => void begin(response, status, "text/plain").end(message);
  const [path = "", search] = url.split("?");
  const query = new URLSearchParams(search);
  const refusal = refusalOf({ method, host: headers.host, token: query.get("token") }, token);
  if (refusal) return fail(refusal.status, refusal.message);
  const route = routes.get(path);
  if (!route) return fail(404, "There is no such page.");
  try {
    await route(response, query);
  } catch (error) {
    fail(error instanceof InputError ? 404 : 502, messageOf(error));
  }
}

/** Serves until the signal aborts. `url` holds the token that every request needs. */
export async function serveDashboard(
  cluster: Cluster,
  options: DashboardOptions,
): Promise<{ url: string; closed: Promise<void> }> {
  const { namespace, port = 0, signal } = options;
  const board: Board = new Board({ cluster, namespace, signal, onChange: () => pages.changed() });
  const pages = new Broadcast(() => pageJson(board.overview));
  const site = { routes: routesOf(cluster, options, pages), token: randomBytes(24).toString("base64url") };
  const server = createServer((request, response) => void answer(request, response, site));
  await once(server.listen(port, LOOPBACK), "listening").catch((error: unknown) => {
    const why = codeOf(error) === "EADDRINUSE" ? "it is in use" : messageOf(error);
    throw new InputError(`cannot listen on port ${port}: ${why}; without --port, a free one is taken`);
  });
  const closed = board
    .run({ isWatched: () => pages.isWatched, onConfirmed: () => pages.confirm() })
    .finally(() => server.close().closeAllConnections());
  return { url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/?token=${site.token}`, closed };
}
