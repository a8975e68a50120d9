import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { RELEASES as NODE_FEATURES } from "../../../examples/node-features/releases.js";
import { readFeatures } from "../../../examples/node-features/worker/sources.js";
import { filesOf } from "../../../examples/packaging/files.js";
import { RELEASES as WEBAPP } from "../../../examples/webapp/releases.js";
import { overlapsIn, type Stint, withWork } from "../../e2e/support/variant/work-record.js";
import { runPawl } from "../../support/pawl.js";
import { scratch } from "../kube/fixtures.js";

const EXAMPLES = join(import.meta.dirname, "../../../examples");

test.each(Object.entries({ webapp: WEBAPP, "node-features": NODE_FEATURES }))(
  "the files of %s are what `npm run examples` writes",
  (name, releases) => {
    const committed = readdirSync(join(EXAMPLES, name, "releases"), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .map((path) => [relative(EXAMPLES, path), readFileSync(path, "utf8")]);
    expect(Object.fromEntries(committed)).toEqual(Object.fromEntries(Object.values(releases).flatMap(filesOf)));
  },
);

test.each(["webapp", "node-features"].flatMap((name) => ["manifests.yaml", "bundle"].map((form) => [name, form])))(
  "the upgrade of %s as %s passes pawl's checks",
  async (name, form) => {
    const sources = ["1.0.0", "2.0.0"].map((version) => join(EXAMPLES, name, "releases", version, form));
    const { stdout } = await runPawl(["check", ...sources, "-n", `${name}-system`, "-o", "json"]);
    expect(JSON.parse(stdout).findings.filter(({ severity }: any) => severity === "error")).toEqual([]);
  },
);

test("features are read from the chosen sources, and only those that can be labels", () => {
  const root = scratch({
    "proc/cpuinfo": "processor\t: 0\nflags\t\t: fpu avx2 aes\nvmx flags\t: vnmi\n",
    "proc/sys/kernel/osrelease": "6.12-rc1\n",
    "sys/bus/pci/devices/0000:00:01.0/class": "0x030000\n",
    "sys/bus/pci/devices/0000:00:01.0/vendor": "0x10de\n",
    "features.d/site": "rack=7\n\nquiet\n# note\nbad=a=b\n",
    "features.d/folder/ignored": "ignored",
  })();
  expect(readFeatures(["kernel"], root)).toEqual({ "kernel-major": "6", "kernel-minor": "12" });
  expect(readFeatures(["cpu", "pci", "local"], root)).toEqual({
    "cpu-aes": "true",
    "cpu-avx2": "true",
    "pci-0300_10de": "true",
    "local-rack": "7",
    "local-quiet": "true",
  });
});

test.each([
  ["aabbc", []],
  ["aabab", ["a", "b"]],
  ["abba", ["a"]],
])("work in the order %s shows the overlaps %j", (order, overlaps) => {
  const stints = order
    .split("")
    .reduce<Stint[]>((record, pod, now) => withWork(record, { pod, startedAt: 0, version: "1" }, now), []);
  expect(overlapsIn(stints)).toEqual(overlaps);
});
