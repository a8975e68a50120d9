import { expect, test } from "vitest";
import { healthOf } from "../../../src/core/health/health-of.js";
import { FIELD_MANAGER } from "../../../src/core/k8s/object.js";
import { conditions, kind, type Row, verdict } from "./objects.js";

const shop = kind("example.test/v1", "Shop");
const STALE = "waiting: its controller has not yet seen generation 2";
const READY = conditions("Ready=True");

const readyAt = (observedGeneration: number) => ({
  conditions: [{ type: "Ready", status: "True", observedGeneration }],
});

/** The spec was written in the fifth second. */
const reportedIn = (second: number, status: object, generation = 2) =>
  shop(
    status,
    {},
    {
      generation,
      managedFields: [
        { manager: FIELD_MANAGER, time: "2025-01-01T00:00:05Z" },
        { manager: "operator", subresource: "status", time: `2025-01-01T00:00:0${second}Z` },
      ],
    },
  );

test.for<Row>([
  [shop(READY), "healthy"],
  [shop(conditions("Available=True", "Progressing=True")), "healthy"],
  [shop(conditions("Running=True", "Successful=True", "Failure=False")), "healthy"],
  [
    shop(conditions("Ready=False NoDatabase connection refused")),
    "waiting: Ready is False (NoDatabase: connection refused)",
  ],
  [shop(conditions("Synced=True", "Ready=Unknown")), "waiting: Ready is Unknown"],
  [shop(conditions("Ready=True", "Degraded=True")), "waiting: Degraded is True"],
  [shop(conditions("Ready=True", "Reconciling=True")), "waiting: Reconciling is True"],
  [shop(conditions("Progressing=True")), "waiting: Progressing is True"],
  [shop(conditions("Ready=False", "Stalled=True BadSpec")), "failed: Stalled is True (BadSpec)"],
  [shop(), "unknown: it reports no conditions"],
  [shop({ conditions: "fine" }), "unknown: it reports no conditions"],
  [shop(conditions("Painted=True")), "unknown: none of its conditions says whether it is ready"],
  [kind("serving.example.test/v1", "Service")(conditions("Ready=False")), "waiting: Ready is False"],
  [
    kind("gateway.networking.k8s.io/v1", "Gateway")(conditions("Accepted=True", "Programmed=False")),
    "waiting: Programmed is False",
  ],
])("conditions, %#: $1", ([object, expected]) => {
  expect(verdict(object)).toBe(expected);
});

test.for<Row>([
  [shop({ ...READY, observedGeneration: 2 }), "healthy"],
  [shop({ ...READY, observedGeneration: 1 }), STALE],
  [shop({ ...READY, observedGeneration: 0 }), "healthy"],
  [shop({ ...readyAt(1), observedGeneration: 2 }), STALE],
  [shop({ ...conditions("Stalled=True"), observedGeneration: 1 }), STALE],
  [reportedIn(4, READY), "unknown: Ready is True, but was set before the last change"],
  [reportedIn(4, conditions("Stalled=True")), "waiting: Stalled is True"],
  [reportedIn(4, readyAt(2)), "healthy"],
  [reportedIn(4, READY, 1), "healthy"],
  [reportedIn(6, READY), "healthy"],
])("generations, %#: $1", ([object, expected]) => {
  expect(verdict(object)).toBe(expected);
});

test("a silent resource may yet report", () => {
  expect(healthOf(shop())).toMatchObject({ state: "unknown", mayReport: true });
});
