import { expect } from "vitest";
import * as make from "../../engine/operations/apply/objects.js";
import { eventually } from "../../engine/operations/apply/scene.js";
import { expectNoSecret, MARKUP, PASSWORD, saved, section, shown, sizeOf, test } from "./browser.js";

const demo = (name: string) => `examples/demo/${name}.yaml`;

test("a check leads with its verdict, and filters by keyboard", async ({ emptyScene: scene, open }) => {
  const { status, url } = await saved(
    scene,
    "html",
    "check",
    demo("1.0.0"),
    demo("1.1.0-broken"),
    "--objects",
    demo("hive"),
  );
  expect(status).toBe(1);
  const page = await open(url, { colorScheme: "dark" });
  await shown(page.locator("main > :first-child h1")).toMatch(/^Blocked: 3 errors/);
  const findings = page.getByRole("article");
  await shown(findings.first()).toMatch(
    /deployment\/beekeeper.*Fieldspec\.selectorRemedyKeep.*Origin.*broken\.yaml:52/s,
  );
  await shown(section(page, "Schemas").locator("li li")).toMatch(/frames gains maximum 10.*tighter.*hive\/orchard/);
  await shown(section(page, "Not checked")).toContain("there is no cluster to ask");

  await page.keyboard.press("/");
  await page.keyboard.type("orchard queen");
  await eventually(async () => expect(await findings.count()).toBe(1));
  await shown(section(page, "Schemas")).toLack("frames");

  const paper = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const dark = await paper();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  expect(await paper()).not.toBe(dark);

  const scriptless = await open(url, { javaScriptEnabled: false });
  expect(await scriptless.locator("pre").innerText()).toMatch(/^Blocked: 3 errors.*spec\.selector/s);
});

test("a plan shows grants, its point of no return and its diff, with markup as text and no Secret", async ({
  scene,
  open,
}) => {
  const release = (password: string, resources: string[], note: string) => [
    make.account(),
    make.role(resources.map(make.reads)),
    make.binding(),
    make.secret({ password }),
    make.annotated(make.configMap("settings", { url: `db://app:${password}@db` }), { note }),
    make.deployment("web", { pod: { serviceAccountName: "web" } }),
  ];
  await scene.install(release("the-former-password", ["pods"], "plain"));
  const next = await scene.file([
    ...release(PASSWORD, ["services", "*"], MARKUP),
    make.role([], "<img src=x id=planted>"),
    make.annotated(make.job("schema"), { "pawl.dev/migration": "true" }),
  ]);
  const { text, url } = await saved(scene, "html", "plan", "demo", next);
  expectNoSecret(text, "the-former-password");
  const page = await open(url);
  await shown(page.locator(".banner")).toContain("from there on, the migration job/schema has begun");
  await shown(section(page, "Permissions").getByRole("row")).toMatch(/gainsget\* ! has a wildcard.*gainsgetservices/s);
  await page.getByLabel("1 warning").uncheck();
  await shown(section(page, "Findings")).toLack("has a wildcard");
  await shown(section(page, "Diff")).toContain(`+ ${MARKUP}`);
  await shown(section(page, "Diff")).toContain("role/<img src=x id=planted>");
  await shown(section(page, "Diff")).toMatch(/data\.password\s*- \(hidden\)/);

  await shown(page.locator(".threshold")).toBe("Point of no return");
  await page.getByRole("button", { name: /point of no return/ }).press("Enter");
  await shown(page.getByRole("complementary").locator("li")).toMatch(/^run-hook job\/schema.*has begun\.$/);
  await page.keyboard.press("ArrowDown");
  await shown(page.locator(":focus")).toContain("with no way back");
});

test("a plan of 6,680 steps stays a small document, in which every step can be found", async ({
  emptyScene: scene,
  open,
}) => {
  const maps = Array.from({ length: 6680 }, (_, index) => make.inWave(make.configMap(`map-${index}`), index % 200));
  const page = await open((await saved(scene, "html", "plan", "demo", await scene.file(maps), "--offline")).url);
  await shown(page.getByRole("complementary").locator("h3")).toMatch(/^668\d steps/);
  expect(await page.locator(".box").count()).toBeLessThanOrEqual(60);
  expect(await sizeOf(page)).toBeLessThan(1000);
  await section(page, "Diff").getByRole("button", { name: "Next" }).click();
  await shown(section(page, "Diff")).toContain("26 to 50 of 6680");
  await page.getByRole("searchbox").fill("map-6679");
  await shown(page.getByRole("complementary").locator("li")).toMatch(/^create configmap\/map-6679 in \S+ $/);
  await shown(section(page, "Diff").locator("li")).toMatch(/^\+ create configmap\/map-6679 in \S+$/);
});
