import { expect } from "vitest";
import { eventually, type Scene } from "../../engine/operations/apply/scene.js";
import { documentsOf, jsonOf, line, type Spec } from "../../inputs/repositories/olm/fixtures.js";
import { expectReadable, MARKUP, marksOn, PHONE, saved, shown, sizeOf, test } from "./browser.js";

/** The short way, from 1.0.0 straight to 3.0.0, changes a selector. The long one renames the Deployment. */
const DETOUR: Spec[] = [
  { version: "1.0.0" },
  { version: "2.0.0", replaces: "1.0.0", deployment: "interim" },
  { version: "3.0.0", replaces: "2.0.0", skips: ["1.0.0"], selector: "two", channels: `stable,${MARKUP}` },
];

const catalogOf = (scene: Scene, specs: Spec[]) => scene.write("catalog/catalog.json", jsonOf(documentsOf(specs)));

test("a graph marks each edge, draws the way round a blocked one, and shows its findings", async ({
  emptyScene: scene,
  open,
}) => {
  const { status, url } = await saved(scene, "html", "catalog", "graph", await catalogOf(scene, DETOUR));
  expect(status).toBe(0);
  const page = await open(url);
  await shown(page.locator("h1")).toBe("3 upgrades: 1 blocked, 2 passed.");
  await shown(page.locator(".edge.routed title")).toMatch(
    /^(\d\.0\.0 → \d\.0\.0 \(replaces\): passed, on the recommended path\n?){2}$/,
  );
  await page.getByRole("button", { name: "1.0.0 → 3.0.0 (skips): blocked" }).getByText("✕").click();
  await shown(page.getByRole("article")).toMatch(/deployment\/kiln.*immutable-field/);
  await page.getByRole("button", { name: "Version 2.0.0" }).press("Enter");
  await shown(page.locator(".edge.routed title")).toMatch(/^2\.0\.0 → 3\.0\.0[^\n]*$/);
  await page.getByRole("button", { name: MARKUP }).click();
  await shown(page.locator("#graph h2")).toBe(`kiln, channel ${MARKUP}`);
});

test("an audit finds every word, and on a phone shows its counts and a chosen edge's reason", async ({
  emptyScene: scene,
  open,
}) => {
  const { url } = await saved(scene, "html", "catalog", "audit", await catalogOf(scene, DETOUR));
  const page = await open(url);
  await expectReadable(page, "audit");
  for (const word of ["blocked", "spec.selector", "deployment/kiln"]) {
    await page.getByRole("searchbox").fill(word);
    await shown(page.getByRole("article")).toContain("immutable-field");
    await eventually(async () => expect(await marksOn(page)).toContain(word));
  }

  const phone = await open(url, PHONE);
  const { x, width } = (await phone.locator("td", { hasText: "1 blocked" }).first().boundingBox())!;
  expect(x + width).toBeLessThanOrEqual(PHONE.viewport.width);
  await phone.getByRole("button", { name: "1.0.0 → 3.0.0 (skips): blocked" }).getByText("✕").click();
  await eventually(async () => {
    const { y } = (await phone.getByRole("article").locator(".prose").first().boundingBox())!;
    expect(y > 0 && y < PHONE.viewport.height).toBe(true);
  });
});

test("an audit's SVG links each edge to its findings", async ({ emptyScene: scene, open }) => {
  const { status, text, url } = await saved(scene, "svg", "catalog", "audit", await catalogOf(scene, DETOUR));
  expect([status, text.includes("<script")]).toEqual([1, false]);
  const page = await open(url);
  await shown(page.locator("text")).toContain("Channel </script><img src=x");
  await page.locator(".edge.bad text").first().click();
  await shown(page.locator(":target")).toMatch(/^1\.0\.0 → 3\.0\.0: blocked.*immutable-field/);
});

test("200 versions with skipRanges stay a small document, in which every edge can be found", async ({
  emptyScene: scene,
  open,
}) => {
  const specs = line(Array.from({ length: 200 }, (_, minor) => `1.${minor}.0`)).map((spec, minor) => ({
    ...spec,
    skipRange: minor % 20 === 19 ? `<${spec.version}` : undefined,
  }));
  const page = await open((await saved(scene, "html", "catalog", "audit", await catalogOf(scene, specs))).url);
  await shown(page.locator("h1")).toBe("1279 upgrades: 1279 passed.");
  expect(await page.locator(".box").count()).toBe(200);
  expect(await sizeOf(page)).toBeLessThan(3500);
  await shown(page.locator(".edge.routed title")).toMatch(/^1\.0\.0 → 1\.199\.0 \(skipRange\)[^\n]*$/);
  await page.getByLabel("Path from").selectOption({ label: "1.150.0" });
  await page.getByRole("button", { name: "1.150.0 → 1.179.0", exact: true }).click();
  await shown(page.locator("aside [aria-live] h3")).toMatch(/^1\.150\.0 → 1\.179\.0 ✓ passed/);
});
