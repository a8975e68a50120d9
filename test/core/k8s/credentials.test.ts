import fc from "fast-check";
import { expect, test } from "vitest";
import { masked } from "../../../src/core/k8s/credentials/in-fields.js";
import { withoutCredentials } from "../../../src/core/k8s/credentials/in-text.js";
import { hidden, secretScrubber, valueScrubber, withoutCredentialsOf } from "../../../src/core/k8s/secrets.js";
import { TextSearch } from "../../../src/core/primitives/text-search.js";
import { configMap, secret } from "../../engine/operations/apply/objects.js";

const PEM = "-----BEGIN RSA PRIVATE KEY-----\nXyZ\nXyZ\n-----END RSA PRIVATE KEY-----\n";
const shown = (value: unknown) => masked(value, [], value, { hide: hidden });

test.each<object>([
  { adminPassword: "XyZ" },
  { PGPASSWORD: "XyZ" },
  { DB_PASSWORD_PROD: "XyZ" },
  { dbpass: "XyZ" },
  { adminpwd: "XyZ" },
  { REDIS_AUTH: "XyZ" },
  { DB_PASS_2: "XyZ" },
  { "example.test/api-token": "XyZ" },
  { clientSecret: "XyZ" },
  { secretKey: "XyZ" },
  { webhookSecret: "XyZ" },
  { SECRET_KEY_BASE: "XyZ" },
  { AWSSecretAccessKey: "XyZ" },
  { password: { value: "XyZ" } },
  { passwords: { ada: "XyZ" } },
  { env: [{ name: "DB_PASSWORD", value: "XyZ" }] },
  { args: ["--db.password", "XyZ", "--verbose"] },
  { template: { kind: "Secret", stringData: { anything: "XyZ" } } },
  { openAPIV3Schema: { properties: { password: { type: "string", default: "XyZ" } } } },
])("hides the credential in %j, and nothing else", (value) => {
  expect(JSON.stringify(shown(value))).toBe(JSON.stringify(value).replace("XyZ", "(hidden)"));
});

test("hides a password that is a number, and a private key in base64", () => {
  const value = { password: 1234, key: Buffer.from(PEM).toString("base64") };
  expect(shown(value)).toEqual({ password: "(hidden)", key: "(hidden)" });
});

test.each<object>([
  { passwordSecretName: "db", existingSecret: "db-login", existingSecretKey: "pw", passwordSecretKey: "pw" },
  { env: [{ name: "DB_PASSWORD", valueFrom: { secretKeyRef: { name: "db", key: "password" } } }] },
  { env: [{ name: "DB_PASSWORD", value: "$(ROOT_PASSWORD)" }] },
  { env: [{ name: "PASSWORD_FILE", value: "pw.txt" }] },
  { auth: "OIDC", passwordPolicy: "strict", command: "mysql --port 3306 -u root" },
  { secretName: "db", secretKey: "db-password" },
  { tokenTTL: "1h", maxTokens: 5, passwordLength: 20, bypass: "all", topologyKey: "zone", accessKeyId: "AKIA" },
  { automountServiceAccountToken: false, requirePassword: "true", password: "" },
  { imagePullSecrets: [{ name: "registry" }], tlsSecret: "web/tls", "checksum/secret": "0a1b2c3d4e5f60718293" },
  { args: ["--use-token", "--port=80", "--token-file", "t.txt"] },
  { openAPIV3Schema: { properties: { password: { type: "string", description: "password: of the admin" } } } },
  { required: ["password", "user"], resources: ["secrets", "serviceaccounts/token"] },
  { caBundle: Buffer.from(PEM.replaceAll("RSA PRIVATE KEY", "CERTIFICATE")).toString("base64") },
])("leaves %j", (value) => {
  expect(shown(value)).toEqual(value);
});

test.each([
  ["postgres://app:§@db:5432/app", "p@ss"],
  ["mysql -uroot -p§ shop", "XyZ"],
  ["curl -u admin:§ api", "XyZ"],
  ["CREATE USER app WITH PASSWORD '§';", "XyZ"],
  ["jdbc:oracle:thin:app/§@db:1521/shop", "XyZ"],
  ['{"auths":{"r":{"auth":"§"}}}', btoa("app:XyZ")],
  ["redis://:§@cache", "a/b+c"],
  ["https://§@git.test/repo", "0123456789abcdefghijklmn"],
  ["app:§@tcp(db:3306)/app", "XyZ"],
  ["host=db password=§ sslmode=require", "XyZ"],
  ["Server=db;Pwd=§;Port=1", "XyZ"],
  ["https://api.test/?a=1&access_token=§&b=2", "XyZ"],
  ["--password=§", "two words"],
  ["run --password § --port 80", "XyZ"],
  ['run --password "§" --port 80', "two words"],
  ["db:\n  password: §\n  port: 80\n", "two words"],
  ["db:\r\n  password: '§'\r\n  port: 80", "XyZ"],
  ["db:\n  password: |\n    §\n  port: 80\n", "one\n    two"],
  ["[db]\npassword = §\nport = 80", "XyZ"],
  ["port 6379\nrequirepass §\n", "XyZ"],
  ['{"user":"app","password":"§","port":80}', 'a\\"b'],
  ['"{\\"password\\":\\"§\\"}"', "XyZ"],
  ["- name: DB_PASSWORD\n  value: §\n- name: PORT\n  value: 80", "XyZ"],
  ['curl -H "Authorization: §" api', "Bearer XyZ"],
  ["<db><password>§</password></db>", "XyZ"],
  ["curl -H 'X-Login: Bearer §' api", "abcdefgh12345678"],
  [PEM.replace("XyZ\nXyZ", "§"), "XyZ\nXyZ"],
])("hides the credential in %j", (text, credential) => {
  expect(withoutCredentials(text.replace("§", credential), hidden)).toBe(text.replace("§", "(hidden)"));
});

test.each([
  "http://host:8080/users/a@b",
  "docker://token:1.0@sha256:0123",
  "registry.test/vault-token:1.2.3",
  "ssh://git@git.test/repo",
  "postgres://app:$(DB_PASSWORD)@db/app",
  "password: ${DB_PASSWORD}\ntoken: {{ .token }}\nuse_password: true # for now",
  "password:\n  secretKeyRef: {name: db, key: password}",
  "secret: db-login\ntoken_ttl: 1h\nbearer_token: /var/run/secrets/token",
  "location / {\n  proxy_pass http://app;\n}",
  "Enter your password when you are asked for it.",
  "Basic authentication-is-supported",
  "Password Policy",
  'curl -H "Authorization: Bearer ${TOKEN}" api',
])("leaves %j", (text) => {
  expect(withoutCredentials(text, hidden)).toBe(text);
});

test.each([
  "a",
  " ",
  "password=",
  "password: |\n",
  '"password":"',
  "://a:",
  "a:",
  "eyJ-",
  "-----BEGIN PRIVATE KEY-----",
  "token> ",
  "token={{",
])("takes no longer than is due on %j, repeated", (piece) => {
  const started = performance.now();
  withoutCredentials(`token @ ${piece.repeat(500_000 / piece.length)}`, hidden);
  expect(performance.now() - started).toBeLessThan(20_000);
});

test("a credential from a field is hidden where others repeat it, unless it is a plain word", () => {
  const settings = configMap("settings", { password: "Tr0ub4dor", adminPassword: "example", token: "abc" });
  expect(secretScrubber([settings])("Tr0ub4dor is no example")).toBe("(hidden) is no example");
  expect(withoutCredentialsOf(settings, 'Invalid value: "abc": abc')).toBe('Invalid value: "(hidden)": abc');
});

test("values that overlap are hidden whole, and one that is part of a name is left", () => {
  expect(valueScrubber(["abcdefgh", "ghijklmnop", "abcdef"])("<abcdefghijklmnop> abcdef")).toBe("<(hidden)> (hidden)");
  const scrub = secretScrubber([secret({ user: "postgres", pw: "postgres9" }), configMap("my-postgres-0")]);
  expect(scrub("postgres postgres9")).toBe("postgres (hidden)");
});

test("the search finds what includes finds", () => {
  const text = (minLength: number) =>
    fc.string({ unit: fc.constantFrom("a", "b"), minLength, maxLength: 5 * minLength });
  fc.assert(
    fc.property(fc.array(text(1)), text(4), (values, within) => {
      expect(new TextSearch(values).valuesIn(within)).toEqual(new Set(values.filter((each) => within.includes(each))));
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("50,000 values are hidden in 50,000 texts in linear time", () => {
  const numbers = Array.from({ length: 50_000 }, (_, index) => index);
  const secrets = numbers.map((n) => ({
    ...secret({ key: `common-prefix-${n}!` }),
    metadata: { name: `common-${n}` },
  }));
  const [scrub, started] = [secretScrubber(secrets), performance.now()];
  expect(new Set(numbers.map((n) => scrub(`is common-prefix-${n}!`)))).toEqual(new Set(["is (hidden)"]));
  expect(performance.now() - started).toBeLessThan(30_000);
});
