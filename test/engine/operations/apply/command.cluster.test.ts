import { expect } from "vitest";
import { runPawl } from "../../../support/pawl.js";
import { annotated, configMap, deployment, job, object, secret } from "./objects.js";
import { eventsIn, eventually, expectTrueProgress, isWrite, test } from "./scene.js";

const REF = { apiVersion: expect.any(String), kind: expect.any(String), name: expect.any(String) };
const CONTROL_CODE = /[^\P{Cc}\n]|\u202e/u;

test("a pipe gets plain lines on standard error, and only the outcome on standard output", async ({ scene }) => {
  const file = await scene.file([configMap(), deployment("web", { script: { "start-delay": "3s" } })]);
  const { status, stdout, stderr } = await scene.run("apply", "demo", file, "--settle=0", "--release-version=2.19.1");
  expect({ status, stdout }).toEqual({ status: 0, stdout: "Installed demo 2.19.1 (revision 1).\n" });
  const lines = stderr.trimEnd().split("\n");
  expect(lines[0]).toBe("Working towards 2.19.1: 0 of 3 done (0% complete)");
  expect(stderr).toContain("Working towards 2.19.1: 1 of 3 done (33% complete), waiting on deployment/web: ");
  expect(lines.at(-1)).toBe("Working towards 2.19.1: 3 of 3 done (100% complete)");
});

test("status, history and wait show from elsewhere what the runner sees", async ({ scene }) => {
  const gated = deployment("web", { container: { envFrom: [{ configMapRef: { name: "gate" } }] } });
  const running = scene.install([configMap(), gated], { waivers: [{ rule: "pod-refused" }] });
  await eventually(async () => expect((await scene.status()).waitingOn[0]?.reason).toContain("gate"));
  let heard = false;
  const follower = scene.start(["wait", "demo", "-o", "json"], () => (heard = true));
  const [one, all, impatient] = await Promise.all([
    scene.run("status", "demo", "-o", "json"),
    scene.run("status"),
    scene.run("wait", "demo", "--timeout=3s"),
  ]);
  expect(JSON.parse(one.stdout)).toMatchObject({
    ...scene.id,
    version: "1.0.0",
    revision: 1,
    state: "running",
    done: 1,
    total: 3,
    percent: 33,
    waitingOn: [{ object: { ...REF, namespace: scene.home, name: "web" }, reason: expect.stringContaining("gate") }],
  });
  expect(all.stdout).toMatch(/demo +1\.0\.0 +1 +running +1\/3 \(33%\)/);
  expect(impatient).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^Timed out after 3s, at deployment\/web: .*goes on/),
  });

  await eventually(() => expect(heard).toBe(true));
  await scene.admin.create(scene.placed(configMap("gate")));
  const [{ message }, followed] = await Promise.all([running, follower.ended]);
  expect(followed.status).toBe(0);
  expectTrueProgress(eventsIn(followed.stdout));
  expect(eventsIn(followed.stdout).at(-1)).toMatchObject({ type: "finished", outcome: "succeeded", message });
  expect(JSON.parse((await scene.run("history", "demo", "-o", "json")).stdout)).toMatchObject([
    { revision: 1, operation: "install", state: "succeeded", percent: 100, message },
  ]);
});

test("plan and a refused apply keep to the JSON contract, and write nothing", async ({ scene }) => {
  const [good, bad] = [
    await scene.file([configMap(), deployment()]),
    await scene.file([configMap(), deployment("web", { spec: { replica: 2 } })]),
  ];
  const [passed, blocked, refused] = await Promise.all([
    scene.run("plan", "demo", good, "-o", "json"),
    scene.run("plan", "demo", bad, "-o", "json"),
    scene.run("apply", "demo", bad, "-o", "json"),
  ]);
  expect([passed.status, blocked.status, refused.status]).toEqual([0, 1, 1]);
  const plan = JSON.parse(passed.stdout);
  expect(plan).toMatchObject({
    verdict: "pass",
    findings: [],
    notChecked: expect.arrayContaining([{ what: expect.any(String), why: expect.any(String) }]),
  });
  expect(plan.steps).toMatchObject([
    { action: "create", object: REF, after: [] },
    { action: "create", object: REF, after: [plan.steps[0].id] },
    { action: "verify", after: [plan.steps[1].id] },
  ]);
  const finding = {
    rule: "invalid-field",
    severity: "error",
    object: REF,
    path: "spec.replica",
    message: expect.any(String),
    remedy: expect.any(String),
    origin: { file: bad, line: 3 },
  };
  expect(JSON.parse(blocked.stdout)).toMatchObject({ verdict: "block", findings: [finding] });
  expect(eventsIn(refused.stdout)).toMatchObject([
    { type: "finding", ...finding },
    { type: "finished", outcome: "refused", message: expect.stringContaining("deployment/web") },
  ]);
  expect(scene.proxy.requests.filter(isWrite)).toEqual([]);
});

const VALID = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: fine}\n---\n";

test.for([
  ["broken YAML", "a: [1\nb: 2", /^pawl: \S+in\.yaml:\d+: /],
  ["no kind", "apiVersion: v1\nmetadata: {name: x}", /in\.yaml:5: .*kind/],
  ["no name", "apiVersion: v1\nkind: Secret", /in\.yaml:5: .*name/],
  ["a duplicate", VALID, /in\.yaml:5: .*in\.yaml:1/],
  [
    "an unknown kind",
    "apiVersion: apps/v1\nkind: Deploymnet\nmetadata: {name: x}",
    /in\.yaml:5: unknown kind.*Deploymnet/,
  ],
] as const)(
  "%s is one message with its place, status 2 and no write",
  async ([, text, message], { emptyScene: scene }) => {
    const { status, stdout, stderr } = await scene.run("apply", "demo", await scene.write("in.yaml", VALID + text));
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(/^\s+at /m);
    expect(scene.proxy.requests.filter(isWrite)).toEqual([]);
  },
);

test.for([
  [["apply", "demo", "absent.yaml"], /absent\.yaml/],
  [["apply", "Demo_1", "FILE"], /not a valid release name/],
  [["apply", "demo", "FILE", "--timeout=5"], /such as 90s/],
  [["plan", "demo", "FILE", "--offline", "--adopt"], /--adopt needs a cluster/],
  [["status", "demo"], /there is no release demo/],
  [["history", "demo"], /there is no release demo/],
  [["wait", "demo"], /there is no release demo/],
] as const)("%j is bad usage", async ([args, message], { emptyScene: scene }) => {
  const file = await scene.file([configMap()]);
  const ended = await scene.run(...args.map((arg) => (arg === "FILE" ? file : arg)));
  expect(ended).toEqual({ status: 2, stdout: "", stderr: expect.stringMatching(message) });
});

test("refused credentials and an unreachable cluster give status 3, and plan --offline needs neither", async ({
  emptyScene: scene,
}) => {
  const file = await scene.file([deployment(), configMap()]);
  scene.proxy.intercept = () => ({ status: 401 });
  expect(await scene.run("apply", "demo", file)).toEqual({
    status: 3,
    stdout: "",
    stderr: expect.stringMatching(/^pawl: .*credentials.*\n$/),
  });
  scene.proxy.intercept = () => "drop";
  expect(await scene.run("plan", "demo", file)).toEqual({
    status: 3,
    stdout: "",
    stderr: expect.stringMatching(/^pawl: .*127\.0\.0\.1.*\n$/),
  });

  const offline = await runPawl(["plan", "demo", file, "--offline", "-n", "shop"], {
    KUBECONFIG: `${scene.folder}/absent`,
  });
  expect(offline.status).toBe(0);
  expect(offline.stdout).toContain(
    "1. create configmap/settings in shop\n   2. create deployment/web in shop\n   3. verify",
  );
});

test("no Secret's value and no control code reaches any output", async ({ scene }) => {
  const [older, newer, noise] = ["old-hunter2", 'new"hunter3\\', "\u001b[2J\u009b31m\u202e"];
  await scene.install([
    secret({ password: older, pin: "4711" }),
    configMap("settings", { url: `db://app:${older}@db` }),
    deployment(),
  ]);
  const file = await scene.file([
    secret({ password: newer, pin: "4712" }),
    annotated(configMap("settings", { url: `db://app:${newer}@db` }), { note: noise }),
    deployment("web", { container: { env: [{ name: "PASSWORD", value: newer }] } }),
    job(),
  ]);
  const mistyped = await scene.file([object("v1", "Secret", "login", { stringData: { password: 98_765_432 } })]);
  const body = { kind: "Status", code: 403, message: `denied ${JSON.stringify(newer)} ${btoa(newer)} ${noise}` };
  scene.proxy.intercept = (request) =>
    isWrite(request) && request.path.includes("/jobs/") ? { status: 403, body } : "pass";
  const inBothFormats = (...args: string[]) => Promise.all([scene.run(...args), scene.run(...args, "-o", "json")]);

  const plans = await inBothFormats("plan", "demo", file);
  const refusal = await scene.run("plan", "demo", mistyped);
  const applies = await inBothFormats("apply", "demo", file, `--release-version=2${noise}`);
  const looks = await Promise.all([
    inBothFormats("status", "demo"),
    scene.run("history", "demo"),
    scene.run("wait", "demo"),
  ]);
  expect(plans[0].stdout).toContain("data.password\n      - (hidden)\n      + (hidden)");
  for (const { stdout } of [...applies, ...looks.flat()]) expect(stdout).toContain("denied");
  expect(JSON.parse(looks[0][1].stdout).version).toBe(`2${noise}`);
  for (const { stdout, stderr } of [...plans, refusal, ...applies, ...looks.flat()]) {
    const output = (stdout + stderr).replaceAll(scene.home, "");
    for (const value of ["hunter", "4711", "4712", "98765432", btoa(older), btoa(newer), btoa("4712")])
      expect(output).not.toContain(value);
    expect(output).not.toMatch(CONTROL_CODE);
  }
});
