import { beforeAll, describe, expect, test } from "vitest";
import type { CustomResourceSchema } from "../../../src/core/schema/custom-resource-schema.js";
import { FAILING, HOLDING, SELF, SELF_SCHEMA } from "./cel-cases.js";
import { FORMAT_SAMPLES } from "./format-samples.js";
import { Random, SEEDS } from "./random.js";
import { INTEGER, list, map, object, PRESERVE, rules, SET, STRING } from "./schemas.js";
import { useServer } from "./server.js";

const newCrd = useServer();

/** What each side says of an object, as `field: message`. The text of an evaluation's error is each side's own. */
async function verdicts(crd: ReturnType<typeof newCrd>, local: CustomResourceSchema, given: any, old?: any) {
  const line = (field: string, message: string) =>
    `${field}: ${message.replace(/^.*(evaluating rule|signature for rule): /s, "error in ")}`;
  const { causes } = await (old ? crd.update(given) : crd.create(given));
  const { violations, unevaluated } = await local.validate(given, { old });
  expect(unevaluated).toEqual([]);
  const bare = (message: string) => message.replace(/^Invalid value: ("(\\.|[^"\\])*": |\d+: )?/, "");
  return {
    ours: violations.map(({ path, message }) => line(path.join("."), message)).sort(),
    theirs: causes
      .map(({ field, message }) => line(field.replace(/\[([^\]]*)\]/g, ".$1").replace("<nil>", ""), bare(message)))
      .sort(),
  };
}

describe("a table of rules", () => {
  const groups = [...Object.entries(HOLDING), ["errors", FAILING] as const].map(([name, all], index) => ({
    name,
    field: `g${index}`,
    // The negation shows that the rule did run.
    all: all.flatMap((rule, i) => [
      { rule, message: `${i} ${rule}` },
      { rule: `!(${rule}\n)`, message: `not ${i}` },
    ]),
  }));
  let crd: ReturnType<typeof newCrd>;
  let local: CustomResourceSchema;
  beforeAll(async () => {
    crd = newCrd();
    local = await crd.define(
      object(Object.fromEntries(groups.map(({ field, all }) => [field, { ...SELF_SCHEMA, ...rules(...all) }]))),
    );
  });

  test.each(groups)("$name", async ({ name, field, all }) => {
    const { ours, theirs } = await verdicts(crd, local, crd.probe({ [field]: SELF }));
    const expected =
      name === "errors"
        ? all.map(({ message }) => `${field}: error in ${message}`)
        : all.filter(({ message }) => message.startsWith("not")).map(({ message }) => `${field}: ${message}`);
    expect.soft(theirs, "the server").toEqual(expected.sort());
    expect.soft(ours, "ours").toEqual(expected);
  });
});

test("messages and field paths are the server's", async () => {
  const crd = newCrd();
  let bound = 0;
  const failing = (more: object) => ({ rule: `self.n < ${bound--}`, ...more });
  const spec = object(
    { n: INTEGER, absent: STRING, inner: object({ "a.b": INTEGER }), sizes: map(INTEGER) },
    rules(
      failing({}),
      failing({ message: " plain " }),
      failing({ messageExpression: "' n is %d '.format([self.n])", message: "unused" }),
      failing({ messageExpression: "self.absent", message: "after an error" }),
      failing({ messageExpression: "' '", message: "after a blank" }),
      failing({ messageExpression: "'a\\nb'", message: "after two lines" }),
      failing({ messageExpression: "'was %d'.format([oldSelf.n])", message: "without an old self" }),
      failing({ fieldPath: ".absent", message: "at a field" }),
      failing({ fieldPath: ".inner['a.b']", message: "at a quoted field" }),
      failing({ fieldPath: ".sizes.k", message: "at a key" }),
      { rule: "self.n < oldSelf.n", messageExpression: "'grew from %d'.format([oldSelf.n])" },
      {
        rule: "oldSelf.hasValue() && false",
        optionalOldSelf: true,
        messageExpression: "oldSelf.hasValue() ? 'had one' : 'had none'",
        message: "optional",
      },
    ),
  );
  const root = rules({ rule: "self.metadata.name != 'named' || self.kind != 'Probe'", message: "at the root" });
  const [stored] = await crd.store([crd.probe({ spec: { n: 1 } }, "named")]);
  const local = await crd.define(object({ spec }, root));
  for (const old of [undefined, stored]) {
    for (const n of [1, 2]) {
      const { ours, theirs } = await verdicts(crd, local, { ...(old ?? crd.probe({}, "named")), spec: { n } }, old);
      expect.soft(ours).toEqual(theirs);
      expect(ours).not.toEqual([]);
    }
  }
});

test("stored values that a rule cannot convert, or cannot find in a set, fare as on the server", async () => {
  const crd = newCrd();
  const same = rules("self == oldSelf");
  const setOf = (items: object) => list(items, { maxItems: 4, ...SET, ...same });
  const cases: Record<string, [schema: object, value: unknown]> = {
    whole: [setOf({ type: "number" }), [1]],
    fraction: [setOf({ type: "number" }), [1.5]],
    dates: [setOf({ ...STRING, format: "date" }), ["2024-02-29"]],
    bytes: [setOf({ ...STRING, format: "byte", maxLength: 8 }), ["YWJj"]],
    untyped: [object({ a: list(PRESERVE) }, same), { a: [1.5, { b: 1 }] }],
    untypedNull: [object({ a: list(PRESERVE) }, same), { a: [1.5, null] }],
    illTyped: [map(INTEGER, rules("'a' in self")), { a: true }],
  };
  const column = (index: 0 | 1) => Object.fromEntries(Object.entries(cases).map(([name, row]) => [name, row[index]]));
  const [stored] = await crd.store([crd.probe(column(1), "stored")]);
  const { ours, theirs } = await verdicts(crd, await crd.define(object(column(0))), stored, stored);
  expect(ours).toEqual(theirs);
  expect(ours.map((line) => line.split(":")[0])).toEqual(["bytes", "dates", "illTyped", "untypedNull", "whole"]);
});

const NAME_FORMATS = ["dns1123Label", "dns1123Subdomain", "dns1035Label"].flatMap((name) => [name, `${name}Prefix`]);
const isValid = (format: string) => `format.${format}().validate(self).hasValue()`;

/** Samples to misspell, and what to compute from each. */
const PARSERS: Record<string, [string[], string[], string?]> = {
  url: [
    [...FORMAT_SAMPLES.uri!, "//a/b?c=1&c=%41;d&e=f+g", "http://a.b/é f/(g)"],
    [
      "isURL(self)",
      ...["Scheme", "Host", "Hostname", "Port", "EscapedPath", "Query"].map((part) => `url(self).get${part}()`),
    ],
  ],
  ip: [
    [
      "127.0.0.1",
      "224.0.0.9",
      "169.254.0.1",
      "0.0.0.0",
      "ff02::1",
      "fe80::1:0:0:1",
      "::ffff:1.2.3.4",
      "1:0:0:2:0:0:0:3",
    ],
    [
      "isIP(self)",
      "string(ip(self))",
      "ip.isCanonical(self)",
      ...["Unspecified", "Loopback", "LinkLocalUnicast", "LinkLocalMulticast", "GlobalUnicast"].map(
        (kind) => `ip(self).is${kind}()`,
      ),
    ],
  ],
  cidr: [
    ["10.1.2.3/12", "2001:db8::1/33", "::/0"],
    ["isCIDR(self)", "string(cidr(self).masked())", "cidr(self).containsCIDR('10.1.0.0/16')"],
  ],
  quantity: [
    ["1.5Gi", "100m", "-12e3", "+0.25", "10Ki", "9Ei", "123456789012Mi", "5E", "1234567890123456789", "3n"],
    [
      "isQuantity(self)",
      "quantity(self).asInteger()",
      "quantity(self).add(1).isInteger()",
      "quantity(self).compareTo(quantity('1k'))",
      "quantity(self).asApproximateFloat() > 0.25",
    ],
  ],
  semver: [
    ["1.2.3", "1.2.3-rc.1+b.01", "v01.2", "1.2.3-0.a", "1"],
    [
      "isSemver(self)",
      "isSemver(self, true)",
      "semver(self, true).minor()",
      "semver(self).compareTo(semver('1.2.3-rc.1'))",
    ],
  ],
  number: [
    ["12", "-0.5", "1e10", "+7", "true", "1_2"],
    ["int(self)", "uint(self)", "string(double(self))", "bool(self)"],
  ],
  time: [
    [...FORMAT_SAMPLES.duration!, ...FORMAT_SAMPLES["date-time"]!, "2024-02-29T1:30:00Z"],
    ["string(duration(self))", "string(timestamp(self))"],
  ],
  name: [
    ["a-b", "a.b-", "example.test/A_b", "1a", "a.é-"],
    [...NAME_FORMATS, "qualifiedName", "labelValue"].map(isValid),
  ],
  format: [
    ["uri", "uuid", "byte", "date", "date-time"].flatMap((format) => FORMAT_SAMPLES[format]!),
    ["uri", "uuid", "byte", "date", "datetime"].map(isValid),
  ],
  dateTime: [FORMAT_SAMPLES["date-time"]!, ["string(self)"], "date-time"],
  duration: [FORMAT_SAMPLES.duration!, ["string(self)"], "duration"],
  bytes: [FORMAT_SAMPLES.byte!, ["'%x'.format([self])"], "byte"],
};

/** The server works such a quantity out in full, and goes on long after the request has timed out. */
const HUGE_EXPONENT = /e[+-]?\d{3}/i;

describe("functions that read text compute what the server computes", () => {
  let crd: ReturnType<typeof newCrd>;
  let local: CustomResourceSchema;
  beforeAll(async () => {
    // A rule that always fails shows a value in its message.
    const showing = (expression: string, index: number) => ({
      rule: "false",
      message: `${index} fails`,
      messageExpression: `'${index} gives <%s>'.format([${expression}])`,
    });
    const fields = Object.entries(PARSERS).map(([name, [, expressions, format]]) => [
      name,
      list({ ...STRING, maxLength: 64, format, ...rules(...expressions.map(showing)) }, { maxItems: 100 }),
    ]);
    crd = newCrd();
    local = await crd.define(object(Object.fromEntries(fields)));
  });

  test.each(SEEDS.flatMap((seed) => Object.keys(PARSERS).map((name) => ({ name, seed }))))(
    "$name, seed $seed",
    async ({ name, seed }) => {
      const random = new Random(seed);
      const [samples] = PARSERS[name]!;
      const candidates = [...samples, ...random.times(60, () => random.misspell(random.pick(samples)))].filter(
        (text) => name !== "quantity" || !HUGE_EXPONENT.test(text),
      );
      // One value that its format refuses would stop every rule.
      const refused = (await local.validate(crd.probe({ [name]: candidates }))).violations.filter(
        ({ keyword }) => keyword === "format",
      );
      const texts = candidates.filter((text) => !refused.some(({ value }) => value === text));
      const { ours, theirs } = await verdicts(crd, local, crd.probe({ [name]: texts }));
      const only = (a: string[], b: string[]) =>
        a.filter((line) => !b.includes(line)).map((line) => line.replace(/^\w+\.(\d+)/, (_, index) => texts[index]!));
      expect({ ours: only(ours, theirs), theirs: only(theirs, ours) }).toEqual({ ours: [], theirs: [] });
      expect(ours.some((line) => line.includes("gives"))).toBe(true);
    },
  );
});
