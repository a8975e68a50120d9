// Builds dist/: the command line with its dependencies inlined (it starts faster), the library, and its types.
import { execFileSync } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));
// The code that starts a thread looks for its file beside itself.
const workers = { "audit-worker": "src/engine/operations/catalog/audit-worker.ts" };

const forNode = {
  absWorkingDir: root,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
};

function licenceNotices(inputs) {
  const folders = new Set(inputs.map((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0]).filter(Boolean));
  return [...folders]
    .sort((a, b) => a.localeCompare(b))
    .map((folder) => {
      const { name, version, license } = JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));
      const file = readdirSync(join(root, folder)).find((entry) => /^licen[cs]e/i.test(entry));
      return `${name} ${version} (${license})\n\n${file ? readFileSync(join(root, folder, file), "utf8") : ""}`;
    });
}

rmSync(join(root, "dist"), { recursive: true, force: true });
const [commandLine, pages] = await Promise.all([
  build({
    ...forNode,
    entryPoints: { pawl: "src/apps/cli/main.ts", ...workers },
    outdir: "dist/cli",
    // The dependencies that are CommonJS require Node's own modules.
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
    metafile: true,
  }),
  // A page holds its script and style, which the command line reads from beside itself when it makes one.
  build({
    absWorkingDir: root,
    entryPoints: [
      ...["report", "declarations", "scan", "catalog", "dashboard"].map((page) => `${page}/main.tsx`),
      "style.css",
    ].map((path) => ({
      in: `src/apps/web/${path}`,
      out: path.split(/[/.]/)[0],
    })),
    outdir: "dist/cli/web",
    bundle: true,
    minify: true,
    target: "es2022",
    metafile: true,
  }),
  build({
    ...forNode,
    entryPoints: { engine: "src/engine/index.ts", operator: "src/io/runtime/index.ts", ...workers },
    outdir: "dist/lib",
    packages: "external",
  }),
]);
// An image holds this folder alone.
writeFileSync(join(root, "dist/cli/package.json"), '{ "type": "module" }\n');
chmodSync(join(root, "dist/cli/pawl.js"), 0o755);
const notices = licenceNotices([commandLine, pages].flatMap(({ metafile }) => Object.keys(metafile.inputs)));
writeFileSync(join(root, "dist/cli/THIRD-PARTY-LICENCES.txt"), notices.join("\n\n"));
execFileSync(process.execPath, [join(root, "node_modules/typescript/bin/tsc"), "-p", "tsconfig.build.json"], {
  cwd: root,
  stdio: "inherit",
});
