import { execFile } from "node:child_process";
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, inject, test } from "vitest";
import { readObjects } from "../../src/inputs/sources/read-objects.js";
import { ensureBinaries } from "../../src/io/sandbox/binaries.js";
import { CONTROL_PLANE } from "../../src/io/sandbox/tools.js";
import { RootFolder } from "../e2e/support/images/root-folder.js";
import { CLI } from "../support/pawl.js";
import { TestRegistry } from "../support/registry.js";
import { accountWith, deploymentOf, operatorRelease, SAMPLES, writeObjects } from "./support/database.js";
import { installPepr, installTraefik, PEPR } from "./support/programs.js";
import { fileOf, newFolder, rehearsed, WITH_IMAGE } from "./support/rehearse.js";

const run = promisify(execFile);
const READ = ["get", "list", "watch"];
const NOBODY = 65_534;

const OLD_RULES = [
  { apiGroups: [""], resources: ["services", "endpoints", "secrets"], verbs: READ },
  { apiGroups: ["networking.k8s.io"], resources: ["ingresses", "ingressclasses"], verbs: READ },
];
const NEW_RULES = [
  ...OLD_RULES,
  { apiGroups: [""], resources: ["nodes"], verbs: READ },
  { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: READ },
];

function traefik(version: string, rules: object[]): object[] {
  const container = {
    name: "traefik",
    image: `localhost/traefik:${version}`,
    command: [
      "/traefik",
      "--providers.kubernetesingress",
      "--ping",
      "--entrypoints.web.address=:80",
      "--global.checknewversion=false",
    ],
    readinessProbe: { httpGet: { path: "/ping", port: 8080 } },
  };
  return [...accountWith("traefik", "edge", rules), deploymentOf("traefik", "edge", { containers: [container] })];
}

const traefikImages = (async () => {
  const flags: string[] = [];
  for (const version of ["3.0.0", "3.7.1"]) {
    const root = new RootFolder(join(inject("rehearsalFolder"), `traefik-${version}`));
    root.addProgram(await installTraefik(version), "/traefik");
    // It names the dynamic loader, though it needs no library, so `ldd` does not list that.
    root.addProgram("/bin/true", "/true");
    flags.push(`--image=localhost/traefik:${version}=${root.path}`);
  }
  return flags;
})();

/** Runs pawl as a user without privileges. Under root that is `nobody`, with copies of the programs that it cannot reach. */
async function runUnprivileged(folder: string, args: string[]): Promise<string> {
  if (process.getuid?.() !== 0) return (await run(process.execPath, [CLI, ...args])).stdout;
  const programs = { ...(await ensureBinaries(CONTROL_PLANE)), bwrap: inject("runner").bwrap, node: process.execPath };
  for (const [name, path] of Object.entries(programs))
    fs.cpSync(path, join(folder, "bin", name), { dereference: true });
  const [, library] = /libcap\S* => (\S+)/.exec((await run("ldd", [fs.realpathSync(programs.bwrap)])).stdout)!;
  fs.cpSync(library!, join(folder, "lib", basename(library!)), { dereference: true });
  fs.cpSync(dirname(CLI), join(folder, "cli"), { recursive: true });
  fs.chownSync(folder, NOBODY, NOBODY);
  const env = { HOME: folder, TMPDIR: folder, PATH: `${folder}/bin:/usr/bin:/bin` };
  return (
    await run(join(folder, "bin/node"), [join(folder, "cli/pawl.js"), ...args], {
      uid: NOBODY,
      gid: NOBODY,
      env,
      cwd: folder,
    })
  ).stdout;
}

test.concurrent("Traefik 3.7.1 under the Role of 3.0.0 yields both missing rules in one run", async () => {
  const sources = [fileOf(traefik("3.0.0", OLD_RULES)), fileOf(traefik("3.7.1", OLD_RULES))];
  const { status, finding, report } = await rehearsed([...sources, "--namespace=edge", ...(await traefikImages)]);
  expect([status, report.rehearsal.conclusive]).toEqual([1, true]);
  const { remedy } = finding("permission-missing");
  for (const resource of ["endpointslices", "nodes"])
    expect(remedy).toMatch(new RegExp(`\\["${resource}"\\]\\n  verbs: \\["(list|watch)", "(list|watch)"\\]`));
});

test.concurrent("with the right Role it passes, for a user without privileges", async () => {
  const folder = newFolder();
  const sources = [
    writeObjects(join(folder, "old.yaml"), traefik("3.0.0", OLD_RULES)),
    writeObjects(join(folder, "new.yaml"), traefik("3.7.1", NEW_RULES)),
  ];
  const report = JSON.parse(
    await runUnprivileged(folder, [
      "rehearse",
      ...sources,
      "--namespace=edge",
      "--output=json",
      ...(await traefikImages),
    ]),
  );
  expect(report.findings.filter(({ severity }: any) => severity !== "info")).toEqual([]);
  expect(report).toMatchObject({ verdict: "pass", rehearsal: { conclusive: true } });
});

const MODULE = `
import { a, Capability, PeprModule } from "pepr";
import cfg from "./package.json";
const gate = new Capability({ name: "gate", description: "Keeps a flag out of databases" });
gate.When(a.StatefulSet).IsCreatedOrUpdated().Validate((request) =>
  JSON.stringify(request.Raw.spec).includes("--checksums") ? request.Deny("checksums need a review") : request.Approve());
new PeprModule(cfg, [gate]);`;

async function buildModule(modules: string): Promise<any[]> {
  const folder = newFolder();
  const settings = { uuid: "gate", onError: "reject", alwaysIgnore: { namespaces: [] } };
  const compilerOptions = {
    module: "es2022",
    moduleResolution: "bundler",
    resolveJsonModule: true,
    noCheck: true,
    noEmit: true,
  };
  const files = {
    "pepr.ts": MODULE,
    "package.json": JSON.stringify({ name: "gate", version: "1.0.0", pepr: settings, dependencies: { pepr: PEPR } }),
    "tsconfig.json": JSON.stringify({ compilerOptions, files: ["pepr.ts"] }),
  };
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(join(folder, name), text);
  fs.symlinkSync(modules, join(folder, "node_modules"));
  const withNoNetwork = ["--unshare-net", "--dev-bind", "/", "/"];
  await run(inject("runner").bwrap, [...withNoNetwork, process.execPath, join(modules, "pepr/dist/cli.js"), "build"], {
    cwd: folder,
  });
  return (await readObjects(join(folder, "dist/pepr-module-gate.yaml"))).map(({ object }) => object);
}

test.concurrent("a Pepr module's webhook is called, from an image that is pulled", { timeout: 480_000 }, async () => {
  const modules = await installPepr();
  const root = new RootFolder(newFolder());
  root.addProgram(process.execPath, "/usr/local/bin/node");
  const [archive, registry] = [join(newFolder(), "layer.tar"), await TestRegistry.start()];
  const inApp = [
    "--transform=s,^node_modules,app/node_modules,",
    "--exclude=*.map",
    "--exclude=*.ts",
    "--exclude=typescript",
    "--exclude=prettier",
  ];
  await run("tar", [
    "--create",
    `--file=${archive}`,
    ...inApp,
    "-C",
    root.path,
    ".",
    "-C",
    dirname(modules),
    "node_modules",
  ]);
  try {
    const config = { Entrypoint: ["/usr/local/bin/node"], WorkingDir: "/app", User: "nonroot" };
    const { image } = await registry.push("pepr:1.1.4", { layers: [fs.readFileSync(archive)], config });
    const gate = await buildModule(modules);
    const { spec } = gate.find(({ kind }) => kind === "Deployment");
    spec.replicas = 1;
    spec.template.spec.containers[0].image = image;
    const sources = [operatorRelease("1.0.0"), operatorRelease("1.1.0", "new-args")].map((objects) =>
      fileOf([...gate, ...objects]),
    );
    const args = [...sources, `--objects=${fileOf(SAMPLES)}`, "--pull-images", ...WITH_IMAGE];
    const { briefs, finding, report } = await rehearsed(args, {
      PAWL_CACHE_DIR: newFolder(),
      PAWL_K8S_BIN: dirname(inject("runner").bwrap),
      PATH: `${dirname((await ensureBinaries(["etcd"])).etcd)}:${process.env.PATH}`,
    });
    expect(report.rehearsal.reason).toBeUndefined();
    expect(briefs.filter((brief) => brief.startsWith("error"))).toEqual([
      "error operand-refused StatefulSet/orders",
      "error operand-refused StatefulSet/stock",
    ]);
    expect(finding("operand-refused").message).toMatch(
      /admission webhook "pepr-gate.pepr.dev" denied the request: checksums need a review/,
    );
  } finally {
    await registry.stop();
  }
});
