import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer, request } from "node:https";
import { connect, createServer as createTcpServer } from "node:net";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { getFollowing } from "../../../src/io/http/request.js";
import { runPawl } from "../../support/pawl.js";
import { selfSigned } from "./certificates.js";
import { base64, failureOf, kubeconfigOf, listen, open, openWith, realAccess, scratch, whoAmI } from "./fixtures.js";

const { entry, endpoint, token } = await realAccess();
const [host, stranger] = await Promise.all([selfSigned("localhost"), selfSigned("stranger")]);
const TRUST = { "certificate-authority-data": base64(host.cert) };

const jwt = (seconds: number) =>
  `e30.${Buffer.from(JSON.stringify({ exp: Math.round(Date.now() / 1000) + seconds })).toString("base64url")}.c2ln`;
const [FRESH, EXPIRED] = [jwt(3600), jwt(-60)];
const configOf = (cluster: object, user: object) => scratch({ config: kubeconfigOf(cluster, user) })("config");

async function byKubectl(kubeconfig: string): Promise<string> {
  const args = ["--kubeconfig", kubeconfig, "--cache-dir", scratch()(), "auth", "whoami", "-o", "json"];
  return JSON.parse((await promisify(execFile)("kubectl", args)).stdout).status.userInfo.username;
}

const byPawl = async (kubeconfig: string): Promise<string> => (await whoAmI(await open(kubeconfig))).username;
const admin = async () => (await whoAmI(await openWith(entry, { token }))).username;

async function expectBothToSignIn(cluster: object, user: object) {
  const [config, name] = [configOf(cluster, user), await admin()];
  expect(await Promise.all([byKubectl(config), byPawl(config)])).toEqual([name, name]);
}

/** A front to the real server, which also takes the fresh id-token. `intercept` gives something if it has answered. */
async function gateway(intercept?: (incoming: IncomingMessage, response: ServerResponse) => unknown) {
  const server = createServer(host, (incoming, response) => {
    if (intercept?.(incoming, response)) return;
    const { host: _, ...headers } = incoming.headers;
    if (headers.authorization === `Bearer ${FRESH}`) headers.authorization = `Bearer ${token}`;
    const options = { method: incoming.method, headers, ca: endpoint.authority };
    incoming.pipe(
      request(entry.server + incoming.url, options, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      ),
    );
  });
  return `https://localhost:${await listen(server)}`;
}

describe("the system's trust store", () => {
  function trust(variable: string, { cert }: typeof host) {
    const path = scratch({ "authority.pem": cert });
    vi.stubEnv(variable, variable === "SSL_CERT_DIR" ? `${path("absent")}:${path()}` : path("authority.pem"));
    onTestFinished(() => void vi.unstubAllEnvs());
  }
  const download = (server: string) =>
    getFollowing(new URL(`${server}/version`), { maxRedirects: 0, signal: AbortSignal.timeout(60_000) }, text);

  test.for(["SSL_CERT_FILE", "SSL_CERT_DIR"])("%s counts, for every other server too", async (variable) => {
    const server = await gateway();
    await expect(download(server)).rejects.toThrow(/self.signed/);
    trust(variable, host);
    await expectBothToSignIn({ server }, { token });
    expect(await download(server)).toContain("{");
  });

  test("a kubeconfig's own authority replaces it", async () => {
    trust("SSL_CERT_FILE", host);
    const config = configOf(
      { server: await gateway(), "certificate-authority-data": base64(stranger.cert) },
      { token },
    );
    await expect(byKubectl(config)).rejects.toThrow("unknown authority");
    await expect(byPawl(config)).rejects.toThrow("not signed by a trusted authority");
  });
});

describe("redirects", () => {
  const moved = async (status: number, to: (path: string) => string) => {
    const server = await gateway(
      ({ url = "" }, response) =>
        url.startsWith("/old") && response.writeHead(status, { location: to(url.slice("/old".length)) }).end(),
    );
    return { server: `${server}/old`, ...TRUST };
  };

  test("on the same host the credentials and the body follow", async () => {
    await expectBothToSignIn(await moved(308, (path) => path), { token });
  });

  test("a 302 is followed for a read, and does not turn a write into one", async () => {
    const cluster = await openWith(await moved(302, (path) => path), { token });
    expect(await cluster.version()).toMatch(/^1\./);
    await expect(whoAmI(cluster)).rejects.toThrow("redirects a POST with 302");
  });

  test("another host gets nothing, and a circle ends", async () => {
    const seen: unknown[] = [];
    const other = await gateway(({ url }) => void seen.push(url));
    await expect(byPawl(configOf(await moved(307, (path) => other + path), { token }))).rejects.toThrow(
      `redirects to ${other}, and credentials stay on their own host`,
    );
    expect(seen).toEqual([]);
    await expect(byPawl(configOf(await moved(307, () => "/old"), { token }))).rejects.toThrow("more than 10 times");
  });

  test("a login page is not taken for an answer", async () => {
    const server = await gateway(({ url }, response) =>
      response.writeHead(url === "/login" ? 200 : 302, { location: "/login", "content-type": "text/html" }).end(),
    );
    await expect((await openWith({ server, ...TRUST }, { token })).version()).rejects.toThrow("as to a login page");
  });
});

describe("SOCKS5", () => {
  /** It wants the login me:p@ss, and leads to one port whatever name it is asked for. */
  async function socks(port = endpoint.url.port) {
    const names: string[] = [];
    const server = createTcpServer((client) => {
      const ask = (reply: number[], next: (data: Buffer) => void) =>
        client.once("data", next).write(Buffer.from(reply));
      client.once("data", () =>
        ask([5, 2], (login) => {
          if (!login.includes("\x02me\x04p@ss")) return void client.end(Buffer.from([1, 1]));
          ask([1, 0], (wanted) => {
            names.push(wanted.subarray(5, -2).toString());
            client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
            pipeline(client, connect(Number(port), "127.0.0.1"), client, () => {});
          });
        }),
      );
    });
    return { names, address: `127.0.0.1:${await listen(server)}` };
  }

  test("the proxy gets its login, and resolves the name", async () => {
    const { names, address } = await socks();
    const named = { ...entry, server: "https://cluster.localhost", "tls-server-name": "127.0.0.1" };
    await expectBothToSignIn({ ...named, "proxy-url": `socks5://me:p%40ss@${address}` }, { token });
    await whoAmI(await openWith(named, { token }, { env: { HTTPS_PROXY: `socks5h://me:p%40ss@${address}` } }));
    // The built program too, which holds a copy of the library.
    const KUBECONFIG = configOf({ ...named, "proxy-url": `socks5://me:p%40ss@${address}` }, { token });
    expect(await runPawl(["status", "-n", "default"], { KUBECONFIG })).toMatchObject({ status: 0 });
    expect([...new Set(names)]).toEqual(["cluster.localhost"]);
  });

  test("a refusal names the proxy, without its password", async () => {
    const { address } = await socks();
    const error = await failureOf(
      byPawl(configOf({ ...entry, "proxy-url": `socks5://me:s3cret@${address}` }, { token })),
    );
    expect(error.message).toMatch(/through the proxy socks5:\/\/127\.0\.0\.1:\d+: .*Authentication failed/);
    expect(error.message).not.toContain("s3cret");
  });
});

describe("auth-provider oidc", () => {
  /** An issuer that takes each refresh token once, and wants the client's login in the form. */
  async function login(config: object) {
    const issued = ["s3cret-0"];
    const grant = async (incoming: IncomingMessage, response: ServerResponse) => {
      const form = new URLSearchParams(await text(incoming));
      response.setHeader("content-type", "application/json");
      if (form.get("client_secret") !== "s3cret" || form.get("refresh_token") !== issued.at(-1))
        return response.writeHead(400).end('{"error":"invalid_grant"}');
      issued.push(`s3cret-${issued.length}`);
      return response.end(JSON.stringify({ access_token: "a", id_token: FRESH, refresh_token: issued.at(-1) }));
    };
    const server: string = await gateway((incoming, response) =>
      incoming.url === "/idp/.well-known/openid-configuration"
        ? response.end(JSON.stringify({ token_endpoint: `${server}/idp/token` }))
        : incoming.url === "/idp/token" && grant(incoming, response),
    );
    const all = {
      "idp-issuer-url": `${server}/idp/`,
      "idp-certificate-authority-data": base64(host.cert),
      "client-id": "me",
      "client-secret": "s3cret",
      "refresh-token": issued[0],
      ...config,
    };
    return { issued, file: configOf({ server, ...TRUST }, { "auth-provider": { name: "oidc", config: all } }) };
  }

  test("an id-token that lasts is used, and the file stays as it is", async () => {
    const { issued, file } = await login({ "id-token": FRESH });
    const before = readFileSync(file, "utf8");
    expect(await byPawl(file)).toBe(await admin());
    expect([issued.length, readFileSync(file, "utf8")]).toEqual([1, before]);
  });

  test("an expired one is refreshed once, and each program goes on with what the other saved", async () => {
    const [mine, theirs, name] = [await login({ "id-token": EXPIRED }), await login({}), await admin()];
    expect(await Promise.all([byPawl(mine.file), byPawl(mine.file)])).toEqual([name, name]);
    expect(await byKubectl(mine.file)).toBe(name);
    expect(readFileSync(mine.file, "utf8")).toContain("s3cret-1");
    expect(existsSync(`${mine.file}.lock`)).toBe(false);

    const opened = await open(theirs.file);
    expect([await byKubectl(theirs.file), (await whoAmI(opened)).username]).toEqual([name, name]);
    expect([mine.issued.length, theirs.issued.length]).toEqual([2, 2]);
  });

  test.for<[object, RegExp]>([
    [{ "refresh-token": "s3cret-spent" }, /cannot refresh the OIDC id-token at .*400 invalid_grant; log in again$/],
    [{ "id-token": EXPIRED, "refresh-token": undefined }, /has expired, and there is no refresh-token/],
    [{ "id-token": "s3cret" }, /config:1: .*the id-token is not a JWT/],
    [{ "idp-certificate-authority-data": base64(stranger.cert) }, /cannot refresh .*not signed by a trusted/],
  ])("both refuse bad login %#", async ([config, message]) => {
    const { file } = await login(config);
    const [error] = await Promise.all([failureOf(byPawl(file)), failureOf(byKubectl(file))]);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain("s3cret");
  });
});

describe("an exec plugin that leaves a child behind", () => {
  const apiVersion = "client.authentication.k8s.io/v1";
  const answer = `echo '${JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token } })}'`;

  function plugin(script: string) {
    let children = "";
    onTestFinished(() => {
      for (const pid of children.split("\n").filter(Boolean)) process.kill(Number(pid));
    });
    const file = scratch({ children: "" })("children");
    onTestFinished(() => void (children = readFileSync(file, "utf8")));
    const args = ["-c", script.replace("AGENT", `sleep 300 & echo $! >>${file}`)];
    return configOf(entry, { exec: { apiVersion, interactiveMode: "Never", command: "/bin/sh", args } });
  }

  test.for([`AGENT; ${answer}`, `(sleep 0.5; ${answer}) &`])(
    "is not waited for once there is an answer: %#",
    async (script) => {
      expect(await byPawl(plugin(script))).toBe(await admin());
    },
  );

  test("still has its failure told", async () => {
    await expect(byPawl(plugin("AGENT; echo log in >&2; exit 3"))).rejects.toThrow("exited with status 3: log in");
  });
});
