import { expect, test } from "vitest";
import { listVersions } from "../../../src/engine/index.js";
import { bundleFolder, line } from "./olm/fixtures.js";

test("a catalog's package lists its versions, the newest first, and each opens as a source", async () => {
  const versions = await listVersions({ repository: bundleFolder(line(["1.2.0", "1.10.0"])), name: "kiln" });
  expect(versions.map(({ version }) => version)).toEqual(["1.10.0", "1.2.0"]);
  const release = await (await versions[1]!.open()).render({
    id: { name: "a", namespace: "a" },
    isUpgrade: false,
    now: 0,
  });
  expect([release.kind, release.version]).toEqual(["bundle", "1.2.0"]);
});

test("a location that no repository recognises is refused by name", async () => {
  await expect(listVersions({ repository: "ftp://host.invalid", name: "a" })).rejects.toThrow(
    "ftp://host.invalid is no",
  );
});
