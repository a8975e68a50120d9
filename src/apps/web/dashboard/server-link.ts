import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../core/primitives/errors.js";
import type { Overview } from "../../../core/release/reports/dashboard.js";

const RETRY_MS = 1000;
/** The server confirms the rows every two seconds, and may take five to do so. */
const TRUST_MS = 9000;

/** `unconfirmed`: pawl ui answers, and has yet to confirm the rows with the cluster. */
export type Link = "connecting" | "live" | "unconfirmed" | "lost" | "refused";

export interface Connection {
  overview?: Overview;
  link: Link;
  /** When the rows were last known to be current. */
  confirmedAt?: number;
}

function urlOf(path: string, query: Record<string, string> = {}): string {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  return `${path}?${new URLSearchParams({ ...query, token })}`;
}

/** One stream of events after another. A stream that falls silent is given up, so that nothing old comes through late. */
function follow(onChange: (change: Partial<Connection>) => void): void {
  const source = new EventSource(urlOf("/api/overview"));
  let [timer, hasSpoken]: [ReturnType<typeof setTimeout> | undefined, boolean] = [undefined, false];
  const giveUp = async (): Promise<void> => {
    clearTimeout(timer);
    source.close();
    onChange({ link: hasSpoken ? "unconfirmed" : "lost" });
    const response = await fetch(urlOf("/"), { signal: AbortSignal.timeout(2 * RETRY_MS) }).catch(() => undefined);
    if (!response?.ok) onChange({ link: response?.status === 401 ? "refused" : "lost" });
    if (response?.status !== 401) setTimeout(() => follow(onChange), response ? 0 : RETRY_MS);
  };
  const expectWord = (): void => {
    clearTimeout(timer);
    timer = setTimeout(() => void giveUp(), TRUST_MS);
  };
  source.addEventListener("message", ({ data }: MessageEvent<string>) => {
    const overview = JSON.parse(data) as Overview;
    onChange({ overview, ...((overview.outage ?? !hasSpoken) && { link: "unconfirmed" }) });
    hasSpoken = true;
  });
  source.addEventListener("confirmed", () => {
    expectWord();
    onChange({ link: "live", confirmedAt: Date.now() });
  });
  source.addEventListener("error", () => void giveUp());
  expectWord();
}

/** The cluster as the server last saw it. A browser gives up on some failures, so this reconnects by itself. */
export function useConnection(): Connection {
  const [connection, setConnection] = useState<Connection>({ link: "connecting" });
  useEffect(() => follow((change) => setConnection((last) => ({ ...last, ...change }))), []);
  return connection;
}

/** While the page is not live: the time at which its clocks stand. */
export const FrozenAt = createContext<number | undefined>(undefined);

export interface Reading<Value> {
  value?: Value;
  problem?: string;
  isBusy: boolean;
}

/**
 * Reads again whenever `stamp` has changed, one request at a time, and keeps the last value meanwhile. A request that
 * was made before the link was lost may never be answered, so it is made anew once the page is live again.
 */
export function useReading<Value>(path: string, query: Record<string, string>, stamp: string): Reading<Value> {
  const url = urlOf(path, query);
  const wanted = `${url} ${stamp}`;
  const isLive = useContext(FrozenAt) === undefined;
  const request = useRef<AbortController>(undefined);
  const [reading, setReading] = useState<Reading<Value> & { of?: string }>({ isBusy: false });
  useEffect(() => {
    if (!isLive || !(reading.isBusy || reading.problem)) return;
    request.current?.abort();
    setReading({ value: reading.value, isBusy: false });
  }, [isLive]);
  useEffect(() => {
    if (reading.isBusy || reading.of === wanted) return;
    const { signal } = (request.current = new AbortController());
    setReading({ ...reading, isBusy: true });
    const read = async (): Promise<Value> => {
      const response = await fetch(url, { signal });
      if (!response.ok) throw new Error(await response.text());
      return (await response.json()) as Value;
    };
    read().then(
      (value) => setReading({ value, of: wanted, isBusy: false }),
      (error: unknown) =>
        signal.aborted || setReading({ value: reading.value, problem: messageOf(error), of: wanted, isBusy: false }),
    );
  }, [wanted, reading]);
  return reading;
}
