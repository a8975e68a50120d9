import { expect, it } from "vitest";
import { imageAvailability } from "../../../src/io/oci/availability.js";
import { openImage } from "../../../src/io/oci/image.js";
import { isolated, registryOf, textsOf } from "./setting.js";

const IMAGE = { layers: [{ a: "1" }] };
const imagesFor = (platforms: string[]) => Object.fromEntries(platforms.map((name) => [name, { layers: [{ name }] }]));

it.each([
  [["unknown/unknown", "linux/arm64", "linux/amd64"], undefined, "linux/amd64"],
  [["windows/amd64", "linux/s390x"], undefined, "linux/s390x"],
  [["linux/amd64", "linux/arm64/v8"], "linux/arm64", "linux/arm64/v8"],
])("from an index of %j, asked for %s, reads %s", async (offered, platform, chosen) => {
  const { image, digest } = await (await registryOf()).pushIndex("app:1", imagesFor(offered));
  expect(await textsOf(image, { ...isolated(), platform })).toEqual({ "/name": chosen });
  expect(await imageAvailability(image, { ...isolated(), platform })).toEqual({ state: "available", digest });
});

it("lists the platforms when the wanted one is not among them", async () => {
  const { image } = await (await registryOf()).pushIndex("app:1", imagesFor(["linux/arm64", "unknown/unknown"]));
  const opening = openImage(image, { ...isolated(), platform: "linux/arm" });
  await expect(opening).rejects.toThrow(/no image for linux\/arm, only for linux\/arm64$/);
});

it("refuses a manifest that does not match its digest, by tag, by digest or inside an index", async () => {
  const registry = await registryOf();
  const index = await registry.pushIndex("many:1", imagesFor(["linux/amd64"]));
  const single = await registry.push("one:1", IMAGE);
  for (const manifest of registry.manifests.values()) if (manifest.digest !== index.digest) manifest.body += " ";
  for (const image of [single.image, single.pinned, index.pinned]) {
    await expect(openImage(image, isolated())).rejects.toMatchObject({ failure: "corrupt" });
  }
});

it.each([
  [{ schemaVersion: 1 }, "obsolete schema 1"],
  [{ hello: "world" }, "neither an image's nor an index"],
  [{ config: { digest: "sha256:../../escape", size: 1 } }, "without a valid digest and size"],
])("refuses the manifest %j", async (document, message) => {
  const { image } = (await registryOf()).pushDocument("app:1", document);
  await expect(openImage(image, isolated())).rejects.toThrow(message);
});

it("finds an image available without downloading any of it", async () => {
  const registry = await registryOf();
  const { image, digest } = await registry.push("app:1", IMAGE);
  expect(await imageAvailability(image, isolated())).toEqual({ state: "available", digest });
  expect(registry.requests.map(({ method }) => method)).toEqual(["GET", "HEAD", "HEAD"]);
});

it("calls an image unavailable when its tag, a layer or a valid name is missing", async () => {
  const registry = await registryOf();
  const { image, layers } = await registry.push("app:1", IMAGE);
  registry.blobs.delete(layers[0]!);
  const reasons = {
    [image]: `no blob ${layers[0]}`,
    [`${image}0`]: "no tag 10",
    [`${registry.host}/No Good`]: "No Good",
  };
  for (const [name, reason] of Object.entries(reasons)) {
    expect(await imageAvailability(name, isolated())).toEqual({
      state: "unavailable",
      reason: expect.stringContaining(reason),
    });
  }
});

it.each([200, 401, 403, 429, 503])("does not take a web page with status %i for absence", async (status) => {
  const registry = await registryOf();
  registry.intercept = (_request, response) => Boolean(response.writeHead(status).end("<html>"));
  expect(await imageAvailability(`${registry.host}/app:1`, isolated())).toMatchObject({ state: "unknown" });
});
