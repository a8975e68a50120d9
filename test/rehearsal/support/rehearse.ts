import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { expect, inject } from "vitest";
import { runPawl } from "../../support/pawl.js";
import { IMAGE, writeObjects } from "./database.js";

export const IMAGE_ROOT = join(inject("rehearsalFolder"), "image");
export const WITH_IMAGE = ["--namespace=db", `--image=${IMAGE}=${IMAGE_ROOT}`];

export const newFolder = (): string => mkdtempSync(join(inject("rehearsalFolder"), "test-"));

export const fileOf = (objects: readonly object[]): string => writeObjects(join(newFolder(), "objects.yaml"), objects);

/** Runs `pawl rehearse` for its JSON. `briefs` has a line for each error and warning. */
export async function rehearsed(args: string[], env?: Record<string, string>) {
  const ended = await runPawl(["rehearse", ...args, "--output=json"], env);
  expect(ended.stdout, ended.stderr).not.toBe("");
  const report = JSON.parse(ended.stdout);
  const findings: any[] = report.findings.filter(({ severity }: any) => severity !== "info");
  const briefs = findings.map(({ severity, rule, object }) => `${severity} ${rule} ${object.kind}/${object.name}`);
  return { ...ended, report, briefs, finding: (name: string) => findings.find(({ rule }) => rule === name) };
}
