import { spanBetween } from "./times.js";

/** A bid for leadership that the log does not show to have succeeded. */
export interface Candidacy {
  /** A lock that lasts as long as its holder's pod, and not a Lease. */
  isForLife: boolean;
  lock?: { namespace: string; name: string };
  holder?: string;
  /** How often it says that it is still waiting. */
  refusals: number;
  line: number;
  spanMs: number | undefined;
}

const FOR_LIFE = /Trying to become the leader|Not the leader\. Waiting|Found existing lock(?! with my name)/;
const BY_LEASE = /attempting to acquire leader lease|failed to acquire lease|lock is held by/i;
const REFUSED = /Not the leader\. Waiting|failed to acquire lease/i;
const WON = /Became the leader|Continuing as the leader|successfully acquired lease/i;
const LOCK =
  /acquire (?:leader )?lease(?:\.\.\.)?(?: +|\\?"[ ,]+\\?"?lock\\?"?[=:] ?\\?")([a-z0-9-]+)\/([a-z0-9.-]*[a-z0-9])/i;
const HOLDER = /(?:LockOwner\\*"?[:=] ?\\*"?|lock is held by )([a-z0-9][a-z0-9.-]{0,252})/;

export function candidacyIn(lines: readonly string[]): Candidacy | undefined {
  const won = lines.findLastIndex((line) => WON.test(line));
  const bids = lines.flatMap((text, index) =>
    index > won && (FOR_LIFE.test(text) || BY_LEASE.test(text)) ? [{ text, line: index + 1 }] : [],
  );
  const [first, last] = [bids[0], bids.at(-1)];
  if (!first || !last) return undefined;
  const latest = (sign: RegExp): string[] => sign.exec(bids.findLast(({ text }) => sign.test(text))?.text ?? "") ?? [];
  const [, namespace, name] = latest(LOCK);
  return {
    isForLife: FOR_LIFE.test(last.text),
    lock: namespace && name ? { namespace, name } : undefined,
    holder: latest(HOLDER)[1],
    refusals: bids.filter(({ text }) => REFUSED.test(text)).length,
    line: first.line,
    spanMs: spanBetween(lines, first.line, last.line),
  };
}
