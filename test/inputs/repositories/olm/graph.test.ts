import { expect, test } from "vitest";
import {
  channelIn,
  findRoute,
  packageIn,
  parseRange,
  successorsOf,
} from "../../../../src/inputs/repositories/olm/index.js";
import { catalogOf, line, type Spec } from "./fixtures.js";

test.each([
  [">=4.4.0 <4.5.0", ["4.4.0", "4.5.0-2020.p0"], ["4.5.0", "4.4.0-rc.1"]],
  [">= 1.0.0  < 2.0.0 || 3.0.0", ["1.9.0", "3.0.0+build"], ["2.0.0"]],
  [">1.0.0 !1.2.0 !=1.3.0", ["1.1.0"], ["1.0.0", "1.2.0", "1.3.0"]],
  ["1.x", ["1.9.9"], ["2.0.0"]],
  ["1.x.x", ["1.0.7"], ["1.1.0"]],
  [">1.2.x", ["1.3.0"], ["1.2.9"]],
  ["<=1.2.x", ["1.2.9"], ["1.3.0"]],
  ["!=1.2.x", [], ["1.1.0", "1.2.0", "1.3.0"]],
  ["^1.2.x", ["1.2.0"], ["1.2.1"]],
])("the range %s follows blang's rules", (text, inside, outside) => {
  expect([...inside, ...outside].filter(parseRange(text))).toEqual(inside);
});

test.each(["^1.2.0", "~1.2.0", "*", ">=1.2", "v1.2.0", ">1.0.0, <2.0.0", "(1.0.0)", "|| 1.0.0", "", "1.0.0||2.0.0"])(
  "%j is no range",
  (text) => expect(() => parseRange(text)).toThrow("is not a version range"),
);

async function channelOf(specs: Spec[]) {
  const pkg = packageIn(await catalogOf(specs), "kiln");
  const channel = channelIn(pkg);
  const at = (version: string) => ({ name: `kiln.v${version}`, version });
  return {
    after: (version: string) => successorsOf(pkg, channel, at(version)).map((bundle) => bundle.version),
    route: async (from: string, to: string, blocked: string[] = []) => {
      const text = (hop: any) => `${hop.from.version}>${hop.to.version}`;
      const request = { from: at(from), targets: [pkg.bundles.get(at(to).name)!] };
      const route = await findRoute(pkg, channel, {
        ...request,
        isBlocked: async (hop) => blocked.includes(text(hop)),
      });
      return { ...route, hops: route.hops.map(text), avoided: route.avoided.map(text) };
    },
  };
}

const SKIPPING: Spec[] = [
  ...line(["1.0.0", "1.1.0"]),
  { version: "1.1.1", replaces: "1.1.0" },
  { version: "1.2.0", replaces: "1.1.0", skips: ["1.1.1"] },
  { version: "2.0.0", replaces: "1.2.0", skipRange: ">=0.9.0 <1.1.1" },
];

test("successors are on the head's chain, the nearest to the head first, and never skipped", async () => {
  const { after } = await channelOf(SKIPPING);
  expect(["0.1.0", "0.9.5", "1.0.0", "1.1.0", "1.1.1", "2.0.0"].map(after)).toEqual([
    [],
    ["2.0.0"],
    ["2.0.0", "1.1.0"],
    ["2.0.0", "1.2.0"],
    ["1.2.0"],
    [],
  ]);
});

test("an open skipRange leads neither to itself nor back", async () => {
  const { after } = await channelOf(line(["1.0.0", "1.1.0", "1.2.0"], { skipRange: ">=1.0.0" }));
  expect(["1.1.0", "1.2.0"].map(after)).toEqual([["1.2.0"], []]);
});

test("a route is OLM's, but for blocked edges and for a target short of the head", async () => {
  const { route } = await channelOf(SKIPPING);
  expect(await route("1.0.0", "2.0.0")).toEqual({ hops: ["1.0.0>2.0.0"], avoided: [], blocked: false });
  expect(await route("1.0.0", "2.0.0", ["1.0.0>2.0.0"])).toEqual({
    hops: ["1.0.0>1.1.0", "1.1.0>2.0.0"],
    avoided: ["1.0.0>2.0.0"],
    blocked: false,
  });
  expect(await route("1.2.0", "2.0.0", ["1.2.0>2.0.0"])).toMatchObject({ hops: ["1.2.0>2.0.0"], blocked: true });
  expect((await route("1.0.0", "1.1.1")).hops).toEqual(["1.0.0>1.1.0", "1.1.0>1.1.1"]);
  await expect(route("2.0.0", "1.0.0")).rejects.toThrow("that is an older version");
});
