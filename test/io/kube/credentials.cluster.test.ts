import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { NAMESPACE, SERVICE_ACCOUNT } from "../../../src/core/k8s/kinds.js";
import { ClusterAccessError } from "../../../src/core/primitives/errors.js";
import { HttpCluster } from "../../../src/io/kube/http-cluster.js";
import { inClusterSettings } from "../../../src/io/kube/in-cluster.js";
import { failureOf, kubeconfigOf, open, openWith, realAccess, scratch, useNamespace, whoAmI } from "./fixtures.js";

const place = useNamespace("kube-credentials");
const { namespace } = place;
const { entry, endpoint, token: adminToken } = await realAccess();
const account = (name: string) => ({ username: `system:serviceaccount:${namespace}:${name}` });

async function tokenOf(name: string): Promise<string> {
  await place.admin.apply({ ...SERVICE_ACCOUNT, metadata: { name, namespace } });
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  return ((await place.admin.request({ method: "POST", path, body: { spec: {} } })).body as any).status.token;
}

function skipAhead(milliseconds: number) {
  vi.setSystemTime(Date.now() + milliseconds);
  onTestFinished(() => void vi.useRealTimers());
}

describe("tokens", () => {
  test("a token signs in, and a lack of rights is the server's refusal", async () => {
    const cluster = await openWith(entry, { token: await tokenOf("ann") });
    expect(await whoAmI(cluster)).toMatchObject(account("ann"));
    await expect(cluster.get({ ...NAMESPACE, name: "default" })).rejects.toMatchObject({
      name: "ApiError",
      status: 403,
    });
  });

  test.for([
    [{ token: "s3cret" }, /refused the credentials: they are wrong or have expired$/],
    [{}, /wants credentials, and the kubeconfig's context has none$/],
  ] as const)("%o is refused with one clear error", async ([user, message]) => {
    const error = await failureOf((await openWith(entry, user)).discover());
    expect(error).toBeInstanceOf(ClusterAccessError);
    expect(error.message).toMatch(message);
  });

  test("a token file is read again after a refusal and after a minute, and outlasts a rotation", async () => {
    const path = scratch({ config: kubeconfigOf(entry, { tokenFile: "token" }), token: "expired" });
    const cluster = await open(path("config"));
    await expect(whoAmI(cluster)).rejects.toThrow(ClusterAccessError);
    writeFileSync(path("token"), await tokenOf("ann"));
    expect(await whoAmI(cluster)).toMatchObject(account("ann"));

    writeFileSync(path("token"), await tokenOf("bob"));
    skipAhead(61_000);
    expect(await whoAmI(cluster)).toMatchObject(account("bob"));

    writeFileSync(path("token"), "");
    skipAhead(61_000);
    expect(await whoAmI(cluster)).toMatchObject(account("bob"));
  });

  test("a pod uses its mounted token, authority and namespace", async () => {
    const path = scratch({ token: await tokenOf("ann"), "ca.crt": endpoint.authority!, namespace: `${namespace}\n` });
    const env = { KUBERNETES_SERVICE_HOST: endpoint.url.hostname, KUBERNETES_SERVICE_PORT: endpoint.url.port };
    const cluster = new HttpCluster((await inClusterSettings(env, path()))!);
    onTestFinished(() => cluster.close());
    expect(cluster.namespace).toBe(namespace);
    expect(await whoAmI(cluster)).toMatchObject(account("ann"));
    expect(await inClusterSettings({}, path())).toBeUndefined();
    expect(await inClusterSettings(env, path("absent"))).toBeUndefined();
  });
});

describe("impersonation", () => {
  test("by flags", async () => {
    const cluster = await open(inject("kubeconfig"), { as: "zoë", asGroups: ["a", "b, c"] });
    expect(await whoAmI(cluster)).toEqual({ username: "zoë", groups: ["a", "b, c", "system:authenticated"] });
  });

  test("by the kubeconfig", async () => {
    const extra = { "pawl.test/team": ["x", "y"] };
    const cluster = await openWith(entry, { token: adminToken, as: "ann", "as-uid": "7", "as-user-extra": extra });
    expect(await whoAmI(cluster)).toMatchObject({ username: "ann", uid: "7", extra });
  });

  test("without the right to it, the credentials count as refused", async () => {
    const error = await failureOf(whoAmI(await openWith(entry, { token: await tokenOf("ann") }, { as: "root" })));
    expect(error).toBeInstanceOf(ClusterAccessError);
    expect(error.message).toMatch(/cannot impersonate/);
  });
});

describe("exec plugins", () => {
  const apiVersion = "client.authentication.k8s.io/v1";
  const PLUGIN = `
    const fs = require("node:fs");
    const { RUNS, KUBERNETES_EXEC_INFO } = process.env;
    fs.appendFileSync(RUNS, KUBERNETES_EXEC_INFO + "\\n");
    const answers = JSON.parse(process.argv[2]);
    const status = answers[fs.readFileSync(RUNS, "utf8").trim().split("\\n").length - 1] ?? answers.at(-1);
    console.log(JSON.stringify({ apiVersion: "${apiVersion}", kind: "ExecCredential", status }));`;

  /** A plugin that gives these answers in turn. */
  async function answering(...answers: object[]) {
    const path = scratch({ "plugin.cjs": PLUGIN, runs: "" });
    const exec = {
      apiVersion,
      command: process.execPath,
      args: [path("plugin.cjs"), JSON.stringify(answers)],
      env: [{ name: "RUNS", value: path("runs") }],
      interactiveMode: "Never",
      provideClusterInfo: true,
    };
    const cluster = await openWith(entry, { exec });
    return {
      ask: (times: number) => Promise.all(Array.from({ length: times }, () => whoAmI(cluster))),
      runs: () =>
        readFileSync(path("runs"), "utf8")
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line)),
    };
  }

  test("one run serves all calls until its token expires", async () => {
    const expirationTimestamp = new Date(Date.now() + 600_000).toISOString();
    const { ask, runs } = await answering(
      { token: await tokenOf("ann"), expirationTimestamp },
      { token: await tokenOf("bob") },
    );
    expect(runs()).toEqual([]);
    expect(await ask(40)).toMatchObject(Array(40).fill(account("ann")));
    expect(runs()).toEqual([{ apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster: entry } }]);
    skipAhead(600_000);
    expect(await ask(40)).toMatchObject(Array(40).fill(account("bob")));
    expect(runs()).toHaveLength(2);
  });

  test("a refused token is replaced by one more run", async () => {
    const { ask, runs } = await answering({ token: "revoked" }, { token: await tokenOf("ann") });
    expect(await ask(40)).toMatchObject(Array(40).fill(account("ann")));
    expect(runs()).toHaveLength(2);
  });

  test("a plugin whose tokens are all refused is not run over and over", async () => {
    const { ask, runs } = await answering({ token: "revoked" });
    await expect(ask(40)).rejects.toThrow(/refused the credentials/);
    expect(runs().length).toBeLessThanOrEqual(3);
  });

  const running = (script: string) => ({ command: process.execPath, args: ["-e", script] });
  test.for<[string, object, RegExp]>([
    [
      "is absent",
      { command: "./absent", installHint: "Ask the platform team." },
      /not installed\nAsk the platform team/,
    ],
    ["fails", running("console.error('log in first'); process.exit(3)"), /exited with status 3: log in first$/],
    ["prints no JSON", running("console.log('s3cret')"), /its output is not JSON$/],
    ["prints something else", running("console.log('{}')"), /is not an ExecCredential/],
    ["prints without end", running("console.log('x'.repeat(3e6))"), /more than 1 MiB/],
  ])("a plugin that %s gives a clear error", async ([, exec, message]) => {
    const cluster = await openWith(entry, { exec: { apiVersion, interactiveMode: "Never", ...exec } });
    const error = await failureOf(cluster.version());
    expect(error).toBeInstanceOf(ClusterAccessError);
    expect(error.message).toMatch(message);
  });
});
