import { posix } from "node:path";
import { matcherOf } from "../wildcards.js";
import type { ChartUse } from "./charts.js";

/** Helm adds this one itself. */
const HIDDEN_TEMPLATES = "templates/.?*";

function ruleOf(pattern: string): (parts: readonly string[]) => boolean {
  const onlyFolders = pattern.endsWith("/");
  const path = pattern.replace(/\/$/, "");
  const matcher = matcherOf(path.replace(/^\//, ""));
  return (parts) =>
    (onlyFolders ? parts.slice(0, -1) : parts).some((name, index) =>
      matcher.test(path.includes("/") ? parts.slice(0, index + 1).join("/") : name),
    );
}

/** The files in one of a chart's folders that `.helmignore` leaves. */
export function chartFilesIn({ files, folder }: ChartUse, section: string): string[] {
  const written = files.text(posix.join(folder, ".helmignore")).split("\n");
  const patterns = written.map((line) => line.trim()).filter((line) => /^[^#!]/.test(line));
  const rules = [HIDDEN_TEMPLATES, ...patterns].map(ruleOf);
  return files
    .under(posix.join(folder, section))
    .filter((path) => !rules.some((ignores) => ignores(posix.relative(folder, path).split("/"))));
}
