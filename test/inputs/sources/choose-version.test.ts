import { expect, test } from "vitest";
import { chooseVersion } from "../../../src/inputs/sources/input/choose-version.js";

const OFFERED = [
  "v1.2.0",
  "1.10.0",
  "1.9.3+up1",
  "1.9.3+up2",
  "2.0.0-rc.1",
  "2.0.0",
  "2.1",
  "3.0.0-beta.2",
  "sha256-a.sig",
];

test.each([
  [undefined, "2.1"],
  ["1.2.0", "v1.2.0"],
  ["v1.10.0", "1.10.0"],
  ["1.9.3+up1", "1.9.3+up1"],
  ["1.9", "1.9.3+up2"],
  ["1.x", "1.10.0"],
  ["~1.2", "v1.2.0"],
  [">= 1.2, < 2", "1.10.0"],
  ["^1, != 1.10.0", "1.9.3+up2"],
  ["1.2 || 2.0", "2.0.0"],
  ["1.0 - 1.9", "1.9.3+up2"],
  ["2.0.0-rc.1", "2.0.0-rc.1"],
  [">0.0.0-0", "3.0.0-beta.2"],
])("--version %s gives %s", (chartVersion, version) => {
  expect(chooseVersion(OFFERED, { chartVersion }, "demo")).toBe(version);
});

test.each(["1.9.3+up3", "3.0.0", "newest"])("--version %s is an error that lists versions", (chartVersion) => {
  expect(() => chooseVersion(OFFERED, { chartVersion }, "demo")).toThrow(/there is no version .* The nearest are /);
});
