import type { VNode } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { FrozenAt } from "./server-link.js";

/** The time, which moves on only while `ticks`, and while the page is live. */
export function useNow(everyMs: number, ticks = true): number {
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    if (!ticks) return undefined;
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs, ticks]);
  return useContext(FrozenAt) ?? now;
}

export function Time({ at }: { at: string | undefined }): VNode | null {
  if (!at) return null;
  return (
    <time dateTime={at}>{new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })}</time>
  );
}
