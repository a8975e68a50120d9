import fc from "fast-check";
import { expect, test } from "vitest";
import { assemble } from "../../../../src/inputs/repositories/olm/assemble.js";
import { Draft } from "../../../../src/inputs/repositories/olm/draft.js";
import {
  type Operator,
  operatorOfCsv,
  type Requirement,
  type ResolveRequest,
  resolve,
} from "../../../../src/inputs/repositories/olm/index.js";
import { catalogOf, constraint, gvk, line, needsApi, needsPackage, objectsOf, type Spec } from "./fixtures.js";

/** The names of what would be installed, in order, or else the explanation. */
async function outcomeOf(specs: Spec[], request: Partial<ResolveRequest> = {}, names: string[] = []) {
  const catalog = await catalogOf(specs);
  const installed = [...catalog.packages.values()].flatMap(({ bundles }) =>
    names.flatMap((name) => bundles.get(name) ?? []),
  );
  const context = { catalogs: [{ name: "main", catalog }], installed };
  const result = await resolve({ packageName: "kiln", catalog: "main", ...request }, context);
  if (result.outcome !== "resolved") return result.outcome === "current" ? "current" : result.explanation;
  return [...result.dependencies, result].map(({ bundle }) => bundle.name);
}

const kiln = (...properties: object[]): Spec => ({ version: "1.0.0", properties });
const WHEELS = line(["1.0.0", "2.0.0"], { package: "wheel", owns: "Wheel" });

test("a request gives the head, a pinned version or one step", async () => {
  const specs = line(["1.0.0", "1.1.0", "2.0.0"]);
  expect(await outcomeOf(specs)).toEqual(["kiln.v2.0.0"]);
  expect(await outcomeOf(specs, { pin: "1.x" })).toEqual(["kiln.v1.1.0"]);
  expect(await outcomeOf(specs, { pin: "kiln.v1.0.0" })).toEqual(["kiln.v1.0.0"]);
  expect(await outcomeOf(specs, {}, ["kiln.v1.0.0"])).toEqual(["kiln.v1.1.0"]);
  expect(await outcomeOf(specs, { exclude: ["kiln.v1.1.0"] }, ["kiln.v1.0.0"])).toBe("current");
  expect(await outcomeOf(specs, { channel: "fast" })).toBe("Package kiln has no channel fast; it has stable.");
});

test("dependencies come before what needs them", async () => {
  const glaze = { package: "glaze", version: "1.0.0", properties: [needsApi("Wheel")] };
  expect(
    await outcomeOf([kiln(needsPackage("glaze", "1.x"), needsPackage("wheel", "<2.0.0")), glaze, ...WHEELS]),
  ).toEqual(["wheel.v1.0.0", "glaze.v1.0.0", "kiln.v1.0.0"]);
});

test("compound and CEL constraints are compared with one bundle", async () => {
  const not = { not: { constraints: [{ package: { name: "wheel", versionRange: "2.x" } }] } };
  const rule = `properties.exists(p, p.type == "olm.package" && p.value.packageName.matches("^[[:alpha:]]heel$") && semver_compare(p.value.version, "2.0") < 0)`;
  for (const value of [{ all: { constraints: [{ gvk: gvk("Wheel") }, not] } }, { cel: { rule } }]) {
    expect(await outcomeOf([kiln(constraint(value)), ...WHEELS])).toEqual(["wheel.v1.0.0", "kiln.v1.0.0"]);
  }
  const broken = constraint({ failureMessage: "Needs a wheel", cel: { rule: "nonsense(" } });
  expect(await outcomeOf([kiln(broken)])).toMatch(/\("Needs a wheel"\), but the rule cannot be evaluated/);
});

test("what is impossible is explained", async () => {
  expect(await outcomeOf([kiln(needsPackage("wheel", ">=3.0.0")), ...WHEELS])).toBe(
    "kiln.v1.0.0 cannot be installed. kiln.v1.0.0 needs the package wheel >=3.0.0, but the catalogs offer only 2.0.0 and 1.0.0.",
  );
  expect(await outcomeOf([{ version: "1.0.0", owns: "Wheel" }, ...WHEELS], {}, ["wheel.v1.0.0"])).toContain(
    "cannot stand beside the installed wheel.v1.0.0: both provide the API Wheel (studio.test/v1).",
  );
  const specs = [kiln(needsPackage("wheel", "1.x")), ...WHEELS];
  expect(await outcomeOf(specs, { packageName: "wheel" }, ["kiln.v1.0.0", "wheel.v1.0.0"])).toContain(
    "The installed kiln.v1.0.0 needs the package wheel 1.x",
  );
});

test("a first install falls back to an older version only within a range", async () => {
  const specs = [{ version: "1.0.0" }, { version: "1.1.0", replaces: "1.0.0", properties: [needsApi("Gone")] }];
  expect(await outcomeOf(specs)).toContain("kiln.v1.1.0 cannot be installed");
  expect(await outcomeOf(specs, { pin: "1.x" })).toEqual(["kiln.v1.0.0"]);
});

test("an operator whose needs are unmet holds up no other", async () => {
  expect(await outcomeOf([kiln(needsApi("Gone")), ...WHEELS], { packageName: "wheel" }, ["kiln.v1.0.0"])).toEqual([
    "wheel.v2.0.0",
  ]);
});

test("choices that have no part in a failure are not tried in every combination", async () => {
  const names = "abcdefghij".split("");
  const versions = ["1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0"];
  const needs = [...names.map((name) => needsPackage(name, "1.x")), needsApi("Gone")];
  const specs = [kiln(...needs), ...names.flatMap((name) => line(versions, { package: name }))];
  expect(await outcomeOf(specs)).toContain("needs the API Gone (studio.test/v1), which no catalog offers.");
});

test("a provider is installed already, or of the dependent's catalog, or of the highest priority", async () => {
  const [bare, full, wheels] = [
    await catalogOf([kiln(needsApi("Wheel"))]),
    await catalogOf([kiln(needsApi("Wheel")), ...WHEELS]),
    await catalogOf(WHEELS),
  ];
  const others = [
    { name: "a", catalog: wheels },
    { name: "b", catalog: wheels, priority: 5 },
    { name: "c", catalog: wheels, priority: 5, isLocal: true },
  ];
  const sources = async (catalog: typeof bare, installed: Operator[] = []) => {
    const catalogs = [...others, { name: "main", catalog }];
    const result: any = await resolve({ packageName: "kiln", catalog: "main" }, { catalogs, installed });
    return result.dependencies.map((each: any) => `${each.catalog}/${each.channel}`);
  };
  expect([await sources(full), await sources(bare)]).toEqual([["main/stable"], ["c/stable"]]);
  expect(await sources(full, [operatorOfCsv(objectsOf(WHEELS[0]!)[0], "wheel")])).toEqual([]);
});

// The oracle shares no code with the resolver: it tries every choice of at most one version of each package.

const NAMES = ["a", "b", "c", "d"];
const RANGES: Record<string, number[]> = { ">=1.0.0": [1, 2, 3], "<3.0.0": [1, 2], "2.x": [2], "!2.0.0": [1, 3] };
const api = fc.constantFrom("W", "X", "Y", "Z").map((kind) => gvk(kind));
const simple = fc.oneof(
  fc.record({ type: fc.constant("api"), api }),
  fc.record({
    type: fc.constant("package"),
    packageName: fc.constantFrom(...NAMES),
    range: fc.constantFrom(...Object.keys(RANGES)),
  }),
);
const compound = fc.record({
  type: fc.constantFrom("all", "any", "not"),
  constraints: fc.array(simple, { minLength: 1, maxLength: 2 }),
});
const traits = fc.record({
  provides: fc.array(api, { maxLength: 1 }),
  requires: fc.array(fc.oneof(simple, simple, compound) as fc.Arbitrary<Requirement>, { maxLength: 2 }),
});
const world = fc.array(
  fc.record({ versions: fc.array(traits, { minLength: 1, maxLength: 3 }), installed: fc.nat(7) }),
  { minLength: 4, maxLength: 4 },
);

function holds(operator: Operator, need: any): boolean {
  if (need.type === "api") return operator.provides.some(({ kind }) => kind === need.api.kind);
  if (need.type === "package")
    return operator.packageName === need.packageName && RANGES[need.range]!.includes(parseInt(operator.version));
  const count = need.constraints.filter((part: any) => holds(operator, part)).length;
  return { all: count === need.constraints.length, any: count > 0, not: count === 0 }[need.type as string]!;
}

function isSolution(added: Operator[], before: Operator[]): boolean {
  const kept = before.filter(({ packageName }) => packageName !== "a");
  const all = [...kept, ...added];
  const clash = (x: Operator, y: Operator) =>
    x !== y && (x.packageName === y.packageName || x.provides.some((own) => holds(y, { type: "api", api: own })));
  const inherited = kept.flatMap(({ requires }) => requires).filter((need) => before.some((each) => holds(each, need)));
  const needs = [...added.flatMap(({ requires }) => requires), ...inherited];
  return (
    !added.some((x) => all.some((y) => clash(x, y))) && needs.every((need) => all.some((each) => holds(each, need)))
  );
}

test("the resolver finds the best version that brute force does, with a sound set of dependencies", async () => {
  const seen = { resolved: 0, withDependencies: 0, impossible: 0, current: 0 };
  const property = fc.asyncProperty(world, async (packages) => {
    const draft = new Draft();
    for (const [index, { versions }] of packages.entries()) {
      const packageName = NAMES[index]!;
      const bundles = versions.map((each, at) => ({
        bundle: {
          ...each,
          packageName,
          name: `${packageName}${at + 1}`,
          version: `${at + 1}.0.0`,
          content: { from: "folder" as const, path: "" },
        },
      }));
      const entries = bundles.map(({ bundle: { name, version } }, at) => ({
        name,
        replaces: bundles[at - 1]?.bundle.name,
        skips: [],
        skipRange: `<${version}`,
      }));
      draft.add(packageName, { declarations: [{ defaultChannel: "c" }], channels: [{ name: "c", entries }], bundles });
    }
    const catalog = assemble("main", draft);
    const lists = NAMES.map((name) => [...catalog.packages.get(name)!.bundles.values()]);
    const installed = lists.flatMap((list, index) => list[packages[index]!.installed] ?? []);
    const isInstalled = (list: Operator[]) => list.some((each) => installed.some((other) => other === each));
    const roots = lists[0]!.slice(isInstalled(lists[0]!) ? packages[0]!.installed + 1 : 0).reverse();
    const choices = lists
      .slice(1)
      .filter((list) => !isInstalled(list))
      .reduce<Operator[][]>((sets, list) => sets.flatMap((set) => [set, ...list.map((each) => [...set, each])]), [[]]);
    const best = roots.find((root) => choices.some((set) => isSolution([root, ...set], installed)));

    const result = await resolve(
      { packageName: "a", catalog: "main", pin: ">=1.0.0" },
      { catalogs: [{ name: "main", catalog }], installed },
    );
    seen[result.outcome]++;
    expect(result.outcome).toBe(best ? "resolved" : roots.length > 0 ? "impossible" : "current");
    if (result.outcome !== "resolved") return;
    expect(result.bundle).toBe(best);
    expect(
      isSolution(
        [result, ...result.dependencies].map(({ bundle }) => bundle),
        installed,
      ),
    ).toBe(true);
    if (result.dependencies.length > 0) seen.withDependencies++;
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: 1000 });
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(50);
});
