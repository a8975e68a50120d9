import { execFileSync } from "node:child_process";
import { symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { dump as toYaml } from "js-yaml";
import { expect, test } from "vitest";
import { shellWord } from "../../../src/core/release/commands.js";
import { doctorOffline } from "../../../src/engine/operations/doctor.js";
import { runPawl } from "../../support/pawl.js";
import { ago, briefs, examine, folderWith, gapsOf, made, pod, refusal, textOf, WAITING } from "./objects.js";

const ofLog = (log: string | Buffer) => doctorOffline({ logs: ["-"], stdin: Readable.from([Buffer.from(log)]) });
const TWICE = `${refusal()}\n${refusal()}\n`;
const LEASE = "I0301 10:00:00.1 1 leaderelection.go:250] attempting to acquire leader lease shop/1f.kilns.test...\n";
const stamped = (seconds: number) => WAITING.replace("{", `{"ts":${1_700_000_000 + seconds}.5,`);

test.each<[string, string | Buffer, string[], (string | RegExp)?]>([
  ["a quiet log", "started\nreconciled\n", []],
  [
    "two verbs",
    `${TWICE}${refusal({ verb: "create" })}`,
    ["error permission-missing kiln"],
    'verbs: ["get", "create"]',
  ],
  ["UTF-16", Buffer.from(`\ufeff${TWICE}`, "utf16le"), ["error permission-missing kiln"]],
  ["bytes that are no text", Buffer.from(`\xff\n${TWICE}`, "latin1"), ["error permission-missing kiln"]],
  ["a denial that ceased", `${ago(9000)} ${refusal()}\n${ago(1)} fine`, ["warning permission-missing kiln"]],
  [
    "no credentials",
    refusal({ user: "system:anonymous" }),
    ["error permission-missing <stdin>"],
    /^(?![^]*kubectl)[^]*Grant nothing/,
  ],
  [
    "a candidate",
    [0, 20, 200].map(stamped).join(""),
    ["warning handover-deadlock <stdin>"],
    /3 times in 3 min[^]*get configmaps/,
  ],
  [
    "its holder",
    `{"msg":"Found existing lock","LockOwner":"kiln-1"}\n${WAITING.repeat(3)}`,
    ["warning handover-deadlock <stdin>"],
    "the holder is kiln-1",
  ],
  ["a candidate that won", `${WAITING.repeat(9)}Became the leader.`, []],
  ["a bid for a Lease", LEASE, ["info handover-deadlock <stdin>"], "kubectl get lease/1f.kilns.test -n shop"],
  ["a Lease that was won", `${LEASE}successfully acquired lease shop/1f.kilns.test`, []],
  [
    "old CRDs",
    JSON.stringify('no matches for kind "Kiln" in version "kilns.test/v2"'),
    ["warning api-missing <stdin>"],
  ],
  ["a webhook", 'failed calling webhook "v.kilns.test": refused', ["warning webhook-dead <stdin>"]],
])("reads %s", async (_, log, expected, text = "") => {
  const result = await ofLog(log);
  expect(briefs(result)).toEqual(expected);
  expect(textOf(result)).toMatch(text);
});

const { apiVersion: _version, kind: _kind, ...bare } = pod("a");
const PODS = { apiVersion: "v1", items: [bare], kind: "PodList", metadata: { resourceVersion: "1" } };
const NODES = { apiVersion: "v1", items: [], kind: "NodeList", metadata: {} };
const SECTION = `==== START logs for container manager of pod shop/a ====\n${TWICE}==== END logs for container manager of pod shop/a ====\n`;
const GATHERED = "image-sha/namespaces/shop/pods/a/manager/manager/logs/current.log";

test.each<[string, Record<string, string>, string, string, number]>([
  [
    "a must-gather",
    {
      "image-sha/namespaces/shop/core/pods.yaml": toYaml(PODS),
      "image-sha/namespaces/shop/pods/a/a.yaml": toYaml(pod("a")),
      "event-filter.json": "[1]",
      [GATHERED]: TWICE,
    },
    "",
    GATHERED,
    1,
  ],
  [
    "cluster-info's folder",
    { "shop/pods.json": JSON.stringify(PODS), "shop/a/logs.txt": SECTION },
    "",
    "shop/a/logs.txt",
    2,
  ],
  ["cluster-info's JSON", { out: `${JSON.stringify(PODS)}\n${SECTION}${JSON.stringify(NODES)}` }, "out", "out", 3],
  [
    "cluster-info's YAML",
    { out: `${toYaml(NODES)}${toYaml(PODS, { flowLevel: 2, lineWidth: -1 })}${SECTION}${toYaml(NODES)}` },
    "out",
    "out",
    12,
  ],
])("finds whose log it is in %s", async (_, files, path, file, line) => {
  const folder = folderWith(files);
  const { findings } = await doctorOffline({ from: join(folder, path) });
  expect(findings).toMatchObject([{ object: { kind: "Deployment" }, origin: { file: join(folder, file), line } }]);
});

test("a broken file or a link does not hide the rest of a dump", async () => {
  const from = folderWith({ "bad.yaml": "a: [", "operator.log": TWICE });
  symlinkSync(join(folderWith({ "x.log": WAITING.repeat(3) }), "x.log"), join(from, "link.log"));
  const result = await doctorOffline({ from });
  expect(briefs(result)).toEqual(["error permission-missing kiln"]);
  expect(gapsOf(result)).toMatch(/2 files of the dump: .*bad\.yaml:1/);
});

test("a copied dump is checked as of when it was taken, where it tells", async () => {
  const starting = toYaml(pod("a", { ready: false, age: 5 }));
  const judged = (files: Record<string, string>) => {
    const from = folderWith({ "pod.yaml": starting, ...files });
    utimesSync(join(from, "pod.yaml"), new Date(), new Date());
    return doctorOffline({ from });
  };
  expect(briefs(await judged({ timestamp: "2025-03-01 12:00:00.5 +0000 UTC m=+0.1\n" }))).toEqual([]);
  expect(briefs(await judged({ "node.yaml": toYaml(made("v1", "Node", "n1")) }))).toEqual([]);
  expect(gapsOf(await judged({}))).toContain("when the dump was taken");
});

test("-n narrows a dump, and refuses a namespace that is not in it", async () => {
  const objects = [pod("a", { ready: false }), pod("b", { metadata: { namespace: "mall" } })];
  expect(briefs(await examine(objects, {}, { namespace: "mall" }))).toEqual([]);
  await expect(examine(objects, {}, { namespace: "shpo" })).rejects.toThrow(/nothing of the namespace shpo/);
});

test("shows no Secret value, no log line and no control code", async () => {
  const lastState = { terminated: { exitCode: 1, message: "last-words", finishedAt: ago(1) } };
  const message = "\u001b[2J\u009b\u202e\nkubectl delete x opensesame https://u:in-url@host password=in-text";
  const result = await examine(
    [
      pod("a", { ready: false, container: { state: { waiting: { reason: "CrashLoopBackOff" } }, lastState } }),
      made("v1", "Secret", "key", { data: { key: btoa("opensesame") } }),
      made("batch/v1", "Job", "x\u001b[0m\n; reboot", {
        status: { conditions: [{ type: "Failed", status: "True", reason: "R", message }] },
      }),
    ],
    { a: "panic: in-log" },
  );
  expect(result.findings).toHaveLength(2);
  expect(JSON.stringify(result)).not.toMatch(
    /opensesame|in-url|in-text|in-log|last-words|\\u001b|[\u009b\u202e]|\\nkubectl/,
  );
  expect(result.findings[1]?.commands.at(-1)).toBe("kubectl delete 'job/x ; reboot' -n shop");
});

test("a shell reads any quoted word back as it was", () => {
  const words = fc.sample(fc.string(), { seed: 5, numRuns: 300 });
  const echoed = execFileSync("sh", ["-c", `printf '%s\\n' ${words.map(shellWord).join(" ")}`], { encoding: "utf8" });
  expect(echoed.split("\n").slice(0, -1)).toEqual(words);
});

test("no mangled object makes it fail", async () => {
  const paths = (value: any, path: string[]): string[][] =>
    typeof value === "object"
      ? [path, ...Object.keys(value).flatMap((key) => paths(value[key], [...path, key]))]
      : [path];
  const sound = pod("a", { ready: false, metadata: { finalizers: ["a/b"], deletionTimestamp: ago(900) } });
  const mangled = paths(sound, [])
    .slice(1)
    .flatMap((path, index) =>
      [null, 7, "x", [null], { a: 1 }].flatMap((junk, variant) =>
        [sound, pod("a", { ready: false })].map((base, which) => {
          const copy = structuredClone(base);
          copy.metadata.name = `p${index}-${variant}-${which}`;
          const parent = path.slice(0, -1).reduce((value, key) => value?.[key], copy);
          if (parent) parent[path.at(-1)!] = junk;
          return copy;
        }),
      ),
    );
  expect((await examine(mangled)).verdict).toBe("block");
});

test.each<[string, string[], number, RegExp]>([
  ["an error", ["--logs", "denied.log", "--logs", "denied.log", "-o", "json"], 1, /"verdict": "block"/],
  ["a warning", ["--logs", "waiting.log"], 0, /never gets the lock/],
  ["a warning that counts", ["--logs", "waiting.log", "--fail-on", "warning"], 1, /1 warning/],
  ["no file", ["--logs", "absent.log"], 2, /absent\.log: no such file/],
  ["an empty log", ["--logs", "-"], 2, /<stdin> is empty/],
  ["standard input twice", ["--logs", "-", "--from", "-"], 2, /only once/],
  ["an archive", ["--from", "dump.tgz"], 2, /unpack it first/],
  ["a log as a dump", ["--from", "waiting.log"], 2, /holds no Kubernetes objects/],
])("the exit status for %s", async (_, args, status, output) => {
  const folder = folderWith({ "denied.log": TWICE, "waiting.log": WAITING.repeat(3), "dump.tgz": gzipSync("x") });
  const ended = await runPawl(["doctor", ...args.map((arg) => (arg.includes(".") ? join(folder, arg) : arg))]);
  expect(ended.stdout + ended.stderr).toMatch(output);
  expect(ended.status).toBe(status);
});
