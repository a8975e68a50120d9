import { expect } from "vitest";
import * as make from "../../engine/operations/apply/objects.js";
import { eventually } from "../../engine/operations/apply/scene.js";
import {
  expectNoSecret,
  expectReadable,
  MARKUP,
  marksOn,
  PASSWORD,
  saved,
  section,
  shown,
  sizeOf,
  test,
} from "./browser.js";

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
  await page.reload();
  await eventually(async () => expect(await findings.count()).toBeGreaterThan(1));
  expect(await paper()).not.toBe(dark);
  await expectReadable(await open(url), "check");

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

test("a plan's page cuts nothing, marks what changed, and shows a search's match", async ({ scene, open }) => {
  const lines = (stem: string) => Array.from({ length: 101 }, (_, index) => `${stem} ${index}`).join("\n");
  const settings = (word: string) =>
    make.configMap("settings", {
      many: lines(word),
      long: `${"filler ".repeat(42)}${word} end`,
      far: `${lines("same")}\n${word}`,
    });
  const sidecar = {
    name: "sidecar",
    image: "registry.test/sidecar:1",
    args: Array.from({ length: 30 }, (_, index) => `--option-number-${index}`),
  };
  const next = make.deployment();
  next.spec.template.spec.containers.push(sidecar);
  await scene.install([settings("former"), make.deployment(), make.configMap("obsolete")]);
  const file = await scene.file([
    settings("current"),
    next,
    make.configMap("fresh", { greeting: "needle" }),
    make.secret({ password: PASSWORD }),
    make.job("once"),
    make.role([make.reads("*")]),
    make.binding("web", [{ kind: "ServiceAccount", name: "default" }]),
  ]);
  const { text, url } = await saved(scene, "html", "plan", "demo", file);
  expectNoSecret(text);
  const page = await open(url);
  const [diff, field] = [section(page, "Diff"), (path: string) => page.locator(".field", { hasText: path })];

  await shown(field("data.many")).toMatch(/- former 29\nShow 71 more removed lines\+ current 0\n/);
  await field("data.many").getByRole("button", { name: "Show 71 more added lines" }).click();
  await shown(field("data.many")).toContain("+ current 100");
  await shown(field("data.long").locator("mark")).toBe("former\ncurrent");
  await shown(field("containers[sidecar]")).toContain('"--option-number-20"');
  await diff.getByText("configmap/fresh").click();
  await shown(field("data.greeting")).toContain("+ needle");
  await shown(diff).toLack("…");
  await expectReadable(page, "plan");

  const found = async (query: string, part = diff) => {
    await page.getByRole("searchbox").fill(query);
    await eventually(async () => expect(await marksOn(page)).toContain(query.split(" ")[0]));
    return shown(part);
  };
  await (await found("delete")).toMatch(/delete configmap\/obsolete/);
  await (await found("warning", section(page, "Findings"))).toContain("has a wildcard");
  await (await found("same 50")).toContain("same 50");
  await (await found("never")).toMatch(/job\/once.*"restartPolicy": ?"Never"/s);
});

test("an adoption shows pawl's labels once", async ({ scene, open }) => {
  const maps = (level: string) =>
    ["a", "b", "c"].map((name) => make.configMap(name, { level: name === "c" ? level : "1" }));
  for (const map of maps("1")) await scene.admin.create(scene.placed(map), { fieldManager: "kubectl-create" });
  const page = await open((await saved(scene, "html", "plan", "demo", await scene.file(maps("2")), "--adopt")).url);
  await shown(section(page, "Diff")).toMatch(
    /On 3 objects alike.*update configmap\/c .*data\.level.*configmap\/a .*only as above/s,
  );
  expect(await page.locator(".field", { hasText: 'pawl.dev/release"' }).count()).toBe(1);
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
  await shown(section(page, "Diff").locator("li")).toMatch(/^\+ create configmap\/map-6679 in \S+ 2 fields$/);
});
