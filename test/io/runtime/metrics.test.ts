import { expect, test } from "vitest";
import { Metrics } from "../../../src/io/runtime/metrics.js";

test("writes Prometheus' text format", () => {
  const metrics = new Metrics();
  metrics.counter("turns_total", "Two\nlines.").add({ b: 'a "b"\\\n', a: "1" });
  metrics.counter("turns_total", "Again.").add({ a: "1", b: 'a "b"\\\n' }, 2);
  let depth = 0;
  metrics.gauge("depth", "Depth.").set(() => depth);
  depth = -Infinity;
  const seconds = metrics.histogram("seconds", "Time.", [10, 2]);
  for (const value of [2, 3, 11]) seconds.observe(value);
  expect(metrics.text().split("\n")).toEqual([
    "# HELP turns_total Two\\nlines.",
    "# TYPE turns_total counter",
    'turns_total{a="1",b="a \\"b\\"\\\\\\n"} 3',
    "# HELP depth Depth.",
    "# TYPE depth gauge",
    "depth -Inf",
    "# HELP seconds Time.",
    "# TYPE seconds histogram",
    'seconds_bucket{le="2"} 1',
    'seconds_bucket{le="10"} 2',
    'seconds_bucket{le="+Inf"} 3',
    "seconds_sum 16",
    "seconds_count 3",
    "",
  ]);
});

test("refuses what would spoil the whole page", () => {
  const metrics = new Metrics();
  expect(() => metrics.gauge("a-b", "")).toThrow('"a-b" cannot name a metric');
  expect(() => metrics.counter("a", "").add({ "b.c": "" })).toThrow('"b.c" cannot name a label of a');
  expect(() => metrics.gauge("a", "")).toThrow("a is already a counter");
});
