import { expect } from "vitest";
import type { Site } from "./site.js";

/** Runs `pawl apply`, and gives its events apart from the notices on standard error. */
export async function apply(site: Site, source: string, ...flags: string[]) {
  const { status, stdout, stderr } = await site.pawl("apply", "app", source, "-o", "json", ...flags);
  const events = stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const ofType = (type: string) => events.filter((event) => event.type === type);
  return {
    status,
    notices: stderr,
    findings: ofType("finding"),
    percents: ofType("progress").map(({ percent }) => percent),
    message: ofType("finished")[0]?.message ?? stderr,
  };
}

/** An apply that has to succeed. It has no settle period unless the flags give one. */
export async function applied(site: Site, source: string, ...flags: string[]) {
  const result = await apply(site, source, "--settle", "0", ...flags);
  expect(result.status, result.message).toBe(0);
  return result;
}

/** What `pawl doctor` finds in the site's namespace. */
export async function diagnose(site: Site): Promise<any[]> {
  return JSON.parse((await site.pawl("doctor", "-o", "json")).stdout).findings;
}
