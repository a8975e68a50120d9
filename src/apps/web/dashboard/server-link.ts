import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../../../core/primitives/errors.js";
import type { Overview } from "../../../core/release/reports/dashboard.js";

const RETRY_MS = 1000;

export type Link = "connecting" | "live" | "lost" | "refused";

function urlOf(path: string, query: Record<string, string> = {}): string {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  return `${path}?${new URLSearchParams({ ...query, token })}`;
}

/** The cluster as the server last saw it. A browser gives up on some failures, so this reconnects by itself. */
export function useOverview(): { overview?: Overview; link: Link } {
  const [overview, setOverview] = useState<Overview>();
  const [link, setLink] = useState<Link>("connecting");
  useEffect(() => {
    const recover = async (): Promise<void> => {
      const response = await fetch(urlOf("/")).catch(() => undefined);
      setLink(response?.status === 401 ? "refused" : "lost");
      if (response?.status !== 401) setTimeout(connect, RETRY_MS);
    };
    const connect = (): void => {
      const source = new EventSource(urlOf("/api/overview"));
      source.addEventListener("message", ({ data }: MessageEvent<string>) => {
        setOverview(JSON.parse(data) as Overview);
        setLink("live");
      });
      source.addEventListener("error", () => {
        source.close();
        void recover();
      });
    };
    connect();
  }, []);
  return { overview, link };
}

export interface Reading<Value> {
  value?: Value;
  problem?: string;
  isBusy: boolean;
}

/** Reads again whenever `stamp` has changed, one request at a time, and keeps the last value meanwhile. */
export function useReading<Value>(path: string, query: Record<string, string>, stamp: string): Reading<Value> {
  const url = urlOf(path, query);
  const wanted = `${url} ${stamp}`;
  const [reading, setReading] = useState<Reading<Value> & { of?: string }>({ isBusy: false });
  useEffect(() => {
    if (reading.isBusy || reading.of === wanted) return;
    setReading({ ...reading, isBusy: true });
    const read = async (): Promise<Value> => {
      const response = await fetch(url);
      if (!response.ok) throw new Error(await response.text());
      return (await response.json()) as Value;
    };
    read().then(
      (value) => setReading({ value, of: wanted, isBusy: false }),
      (error: unknown) => setReading({ value: reading.value, problem: messageOf(error), of: wanted, isBusy: false }),
    );
  }, [wanted, reading]);
  return reading;
}
