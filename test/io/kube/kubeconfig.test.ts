import { delimiter } from "node:path";
import { describe, expect, test } from "vitest";
import { ClusterAccessError, InputError } from "../../../src/core/primitives/errors.js";
import type { ConnectOptions } from "../../../src/io/kube/cluster.js";
import { resolveSettings } from "../../../src/io/kube/resolve-settings.js";
import { selfSigned } from "./certificates.js";
import { base64, failureOf, kubeconfigOf, scratch } from "./fixtures.js";

const server = "https://127.0.0.1:6443";
const EXEC_V1 = "client.authentication.k8s.io/v1";
const YAML = `apiVersion: v1
kind: Config
current-context: dev
clusters:
  - name: dev
    cluster:
      server: ${server}
users:
  - name: dev
    user:
      token: s3cret
contexts:
  - name: dev
    context: { cluster: dev, user: dev, namespace: shop }
`;

async function resolve(options: ConnectOptions) {
  const { endpoint, namespace, credentials, impersonation } = await resolveSettings({ env: {}, ...options });
  const signed = await credentials(new AbortController().signal);
  return { ...endpoint, server: endpoint.url.origin, namespace, impersonation, ...signed };
}

const resolveText = (config: string | object, options: ConnectOptions = {}) =>
  resolve({ kubeconfig: scratch({ config })("config"), ...options });

describe("finding and merging", () => {
  test("the first file to set the current context or to define a name wins, and absent files are passed over", async () => {
    const path = scratch({
      first: { "current-context": "mixed", users: [{ name: "dev", user: { token: "first" } }] },
      second: YAML,
      third: {
        clusters: [{ name: "dev", cluster: { server: "https://127.0.0.1:1", "tls-server-name": "lost" } }],
        contexts: [{ name: "mixed", context: { cluster: "dev", user: "dev" } }],
      },
      empty: "",
    });
    const env = { KUBECONFIG: ["absent", "empty", "first", "second", "third"].map(path).join(delimiter) + delimiter };
    const merged = { server, serverName: undefined, authorization: "Bearer first" };
    expect(await resolve({ env })).toMatchObject({ ...merged, namespace: "default" });
    expect(await resolve({ env, context: "dev" })).toMatchObject({ ...merged, namespace: "shop" });
  });

  test("--kubeconfig comes before KUBECONFIG, which comes before the home folder", async () => {
    const as = (token: string) => kubeconfigOf({ server }, { token });
    const path = scratch({ flag: as("flag"), variable: as("variable"), ".kube/config": as("home") });
    const env = { HOME: path(), KUBECONFIG: path("variable") };
    expect((await resolve({ env, kubeconfig: path("flag") })).authorization).toBe("Bearer flag");
    expect((await resolve({ env })).authorization).toBe("Bearer variable");
    expect((await resolve({ env: { HOME: path() } })).authorization).toBe("Bearer home");
  });

  test("a relative path starts at the file that names it", async () => {
    const { users, ...rest } = kubeconfigOf({ server }, { tokenFile: "token" });
    const path = scratch({ "a/config": rest, "a/token": "wrong", "b/config": { users }, "b/token": "right\n" });
    const env = { KUBECONFIG: [path("a/config"), path("b/config")].join(delimiter) };
    expect((await resolve({ env })).authorization).toBe("Bearer right");
  });

  test("with no configuration at all, the error says where it looked", async () => {
    const path = scratch();
    const error = await failureOf(resolve({ env: { HOME: path() } }));
    expect(error).toBeInstanceOf(ClusterAccessError);
    expect(error.message).toContain(path(".kube/config"));
  });
});

describe.for<[string, (text: string) => string | Uint8Array]>([
  ["Windows line ends", (text) => text.replaceAll("\n", "\r\n")],
  ["a byte-order mark", (text) => `\ufeff${text}`],
  ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
])("with %s", ([, save]) => {
  test("a kubeconfig and its token file read the same", async () => {
    const path = scratch({ config: save(YAML.replace("token: s3cret", "tokenFile: token")), token: save("filed\n") });
    const settings = await resolve({ kubeconfig: path("config") });
    expect(settings).toMatchObject({ server, namespace: "shop", authorization: "Bearer filed" });
  });
});

test.for(["123456789012345678901234", "0123", "1e5", "1.10", "0x1f"])(
  "the unquoted value %s stays as written",
  async (text) => {
    const settings = await resolveText(YAML.replace("s3cret", text).replace("shop", text));
    expect(settings).toMatchObject({ authorization: `Bearer ${text}`, namespace: text });
  },
);

test.for([`---\n${YAML}---\n`, `${YAML}...\n`, `# mine\n---\n${YAML}---\n# the end\n`])(
  "document marks are passed over (%#)",
  async (text) => {
    expect(await resolveText(text)).toMatchObject({ server, namespace: "shop" });
  },
);

test("credentials are never sent over plain http", async () => {
  expect((await resolveText(YAML.replace("https", "http"))).authorization).toBeUndefined();
});

test("--as replaces the kubeconfig's user to impersonate, and groups need a user", async () => {
  const config = kubeconfigOf({ server }, { as: "ann", "as-groups": ["ops"] });
  expect((await resolveText(config, { as: "bob" })).impersonation).toMatchObject({ user: "bob", groups: ["ops"] });
  await expect(resolveText(YAML, { asGroups: ["ops"] })).rejects.toThrow(/add --as/);
});

describe("bad input names its cause and place, and quotes no secret", () => {
  const user = (fields: object) => kubeconfigOf({ server }, fields);
  test.for<[string | object, RegExp]>([
    [YAML.replace("token: s3cret", 'token: s3cret: "'), /config:11: the kubeconfig is not valid YAML/],
    [YAML.replace("s3cret", "*s3cret"), /config:11: the kubeconfig is not valid YAML/],
    [YAML.replace("kind: Config", "kind: Pod"), /config:1: not a kubeconfig/],
    ["s3cret", /not a kubeconfig/],
    [`${YAML}---\n${YAML}`, /config:1\d: .*more than one document/],
    [
      YAML.replace("current-context: dev", "current-context: prod"),
      /no context "prod".*choose with --context from dev/,
    ],
    [YAML.replace("current-context: dev", ""), /no current context/],
    [YAML.replace("cluster: dev,", "cluster: prod,"), /config:13: context "dev": its cluster "prod" is not defined/],
    [YAML.replace("users:", "users:\n  - name: dev"), /config:10: user "dev" is defined twice/],
    [YAML.replace("https", "ftp"), /config:5: cluster "dev": server is not an https or http URL/],
    [{ clusters: {} }, /clusters must be a list/],
    [kubeconfigOf({ server, "certificate-authority-data": "s3cret" }), /is not PEM text in base64/],
    [kubeconfigOf({ server, "proxy-url": "socks4://me:s3cret@127.0.0.1" }), /is not an http, https or socks5 URL/],
    [user({ tokenFile: "absent" }), /cannot read tokenFile .*absent: no such file/],
    [user({ token: "s3cret\nmore" }), /characters that no token has/],
    [user({ "client-key": "-----BEGIN KEY-----\ns3cret" }), /client-key must be a file's path/],
    [user({ "auth-provider": { name: "gcp" } }), /"gcp" is not supported.*use an exec plugin/],
    [user({ "auth-provider": { name: "oidc", config: { "id-token": "s3cret" } } }), /idp-issuer-url is missing/],
    [user({ exec: { command: "login", apiVersion: "v1alpha1" } }), /exec: apiVersion must be/],
    [user({ exec: { apiVersion: EXEC_V1 } }), /exec: it has no command/],
  ])("%#: $1", async ([config, message]) => {
    const error = await failureOf(resolveText(config));
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain("s3cret");
  });

  test("a named kubeconfig must exist", async () => {
    await expect(resolve({ kubeconfig: scratch()("absent") })).rejects.toThrow(/absent: no such file/);
  });

  test("a client certificate needs its own key", async () => {
    const [ann, bob] = await Promise.all([selfSigned("ann"), selfSigned("bob")]);
    const certificate = { "client-certificate-data": base64(ann.cert) };
    await expect(resolveText(user(certificate))).rejects.toThrow(/needed together/);
    const mismatched = user({ ...certificate, "client-key-data": base64(bob.key) });
    await expect(resolveText(mismatched)).rejects.toThrow(/do not belong together/);
  });
});
