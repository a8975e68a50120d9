const ISO = /(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)/;
const EPOCH = /(?:^|"(?:ts|time|timestamp)": ?)(1\d{9}|1\.\d+e\+?09)/;
const KLOG = /(?:^|\s)[IWEF](\d\d)(\d\d) (\d\d:\d\d:\d\d)/;

/** A line's time in milliseconds, good only for comparing with its log's other lines: zones and years may be missing. */
function timeOf(line: string): number | undefined {
  const head = line.slice(0, 200);
  const [iso, klog] = [ISO.exec(head), KLOG.exec(head)];
  const [, seconds] = EPOCH.exec(head) ?? [];
  if (seconds) return Number(seconds) * 1000;
  const text = iso ? `${iso[1]}-${iso[2]}-${iso[3]}T${iso[4]}Z` : klog && `2000-${klog[1]}-${klog[2]}T${klog[3]}Z`;
  return Date.parse(text ?? "") || undefined;
}

/** One log may mix styles, of which klog's has no year. A longer span is taken for that. */
const MAX_SPAN_MS = 365 * 86_400_000;
/** A stack trace or an Ansible task has no time of its own. */
const MAX_UNTIMED_LINES = 200;

/** The time from one line to a later one, each numbered from 1. */
export function spanBetween(lines: readonly string[], from: number, to: number): number | undefined {
  const [start, end] = [from, to].map((line) =>
    lines
      .slice(Math.max(0, line - MAX_UNTIMED_LINES), line)
      .map(timeOf)
      .findLast((time) => time !== undefined),
  );
  const span = start === undefined || end === undefined ? -1 : end - start;
  return span >= 0 && span < MAX_SPAN_MS ? span : undefined;
}
