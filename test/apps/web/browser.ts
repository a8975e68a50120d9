import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { afterAll, beforeAll, expect } from "vitest";
import { eventually, type Scene, test as sceneTest } from "../../engine/operations/apply/scene.js";

export const MARKUP = `</script><img src=x id=planted onerror="alert(1)"><b>&amp;`;
export const PASSWORD = "correct-horse-battery";

let browser: Browser;
beforeAll(async () => {
  browser = await chromium.launch({ executablePath: process.env.PAWL_TEST_CHROMIUM ?? "/usr/bin/chromium" });
});
afterAll(() => browser.close());

export function expectNoSecret(text: string, ...values: string[]): void {
  for (const value of [PASSWORD, ...values]) {
    expect(text).not.toContain(value);
    expect(text).not.toContain(btoa(value));
  }
}

export const sizeOf = (page: Page) => page.locator("*").count();
export const section = (page: Page, name: string) => page.getByRole("region", { name });
/** Waits for the text. */
export function shown(part: Locator) {
  // `expect.poll` loses track of tests that run at once.
  const until = (assert: (text: string) => void) =>
    eventually(async () => assert((await part.allTextContents()).join("\n")));
  return {
    toBe: (wanted: string) => until((text) => expect(text).toBe(wanted)),
    toMatch: (wanted: RegExp) => until((text) => expect(text).toMatch(wanted)),
    toContain: (wanted: string) => until((text) => expect(text).toContain(wanted)),
    toLack: (unwanted: string) => until((text) => expect(text).not.toContain(unwanted)),
  };
}

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

export const PHONE = { viewport: { width: 390, height: 844 } };

/** In both themes axe finds nothing serious, and at a phone's width nothing but a picture is out of view. */
export async function expectReadable(page: Page, name: string): Promise<void> {
  const wide = page.viewportSize()!;
  await page.evaluate(AXE);
  for (const [colorScheme, viewport] of [
    ["light", wide],
    ["dark", PHONE.viewport],
  ] as const) {
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(viewport)]);
    const { violations } = await page.evaluate<any>("axe.run({ resultTypes: ['violations'] })");
    const serious = violations.filter(({ impact }: any) => ["serious", "critical"].includes(impact));
    expect(
      serious.map(({ id, nodes }: any) => `${colorScheme} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
    ).toEqual([]);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(viewport.width);
    const folder = process.env.PAWL_TEST_SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name}-${viewport.width}.png`, fullPage: true });
  }
  await Promise.all([page.emulateMedia({ colorScheme: "light" }), page.setViewportSize(wide)]);
}

/** The texts that the search has marked. */
export const marksOn = (page: Page) =>
  page.evaluate<string[]>("[...(CSS.highlights.get('match') ?? [])].map((range) => range.toString().toLowerCase())");

type Open = (url: string, options?: BrowserContextOptions) => Promise<Page>;

/** Every page that a test opens must end with no error, no planted element and no request to another origin. */
export const test = sceneTest.extend<{ open: Open }>({
  // oxlint-disable-next-line no-empty-pattern -- Vitest reads a fixture's dependencies from this pattern.
  async open({}, use) {
    const [pages, faults] = [[] as Page[], [] as string[]];
    await use(async (url, options) => {
      const page = await browser.newPage(options);
      pages.push(page);
      page.setDefaultTimeout(90_000);
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (line) => /Content Security Policy/i.test(line.text()) && faults.push(line.text()));
      const home = url.startsWith("file:") ? url : new URL(url).origin;
      page.on("request", (request) => request.url().startsWith(home) || faults.push(request.url()));
      await page.goto(url);
      return page;
    });
    for (const page of pages) {
      if ((await page.locator("#planted, b").count()) > 0) faults.push("markup became an element");
      await page.context().close();
    }
    expect(faults).toEqual([]);
  },
}).concurrent;

/** Runs a command, and saves what it prints. */
export async function saved(scene: Scene, format: "html" | "svg", ...args: string[]) {
  const { status, stdout, stderr } = await scene.run(...args, "-o", format);
  expect(stdout, stderr).toMatch(/^<(!doctype|svg)/);
  return { status, text: stdout, url: pathToFileURL(await scene.write(`page.${format}`, stdout)).href };
}
