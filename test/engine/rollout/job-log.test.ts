import fc from "fast-check";
import { expect, test } from "vitest";
import { secretScrubber } from "../../../src/core/k8s/secrets.js";
import { linesSince } from "../../../src/engine/rollout/job-log.js";

test.each([
  ["", "ab", "ab"],
  ["ab", "ab", ""],
  ["ab", "abc", "c"],
  ["abc", "cde", "de"],
  ["abc", "xyz", "xyz"],
  ["aa", "aaa", "a"],
])("after the lines %j, the window %j adds %j", (before, now, fresh) => {
  expect(linesSince(before.split(""), now.split(""))).toEqual(fresh.split(""));
});

test("windows on a growing log show each line once", () => {
  const property = fc.property(fc.array(fc.nat(5)), (growths) => {
    const [log, shown]: string[][] = [[], []];
    let window: string[] = [];
    for (const growth of growths) {
      for (let line = 0; line < growth; line++) log!.push(`line ${log!.length}`);
      shown!.push(...linesSince(window, (window = log!.slice(-5))));
    }
    expect(shown).toEqual(log);
  });
  fc.assert(property, { seed: 7 });
});

test.each([
  "postgres://shop:open%2Bsesame@db:5432/shop",
  "shop:open+sesame@tcp(db:3306)/shop",
  "host=db password=open+sesame dbname=shop",
  "Server=db;Pwd=open+sesame;",
  '{"password": "open+sesame"}',
])("the password within %s is hidden by itself", (dsn) => {
  const scrub = secretScrubber([{ apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { dsn } }]);
  expect(scrub("shop could not log in with open+sesame")).toBe("shop could not log in with (hidden)");
});
