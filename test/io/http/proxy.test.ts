import { expect, test } from "vitest";
import { proxyFromEnvironment } from "../../../src/io/http/proxy.js";

const proxyFor = (server: string, env: Record<string, string>) => proxyFromEnvironment(new URL(server), env)?.origin;

test.for<[string, Record<string, string>, string | undefined]>([
  ["https://api.test", { HTTPS_PROXY: "http://a.test:3128", https_proxy: "http://b.test" }, "http://a.test:3128"],
  ["https://api.test", { https_proxy: "b.test:8080" }, "http://b.test:8080"],
  ["https://api.test", { HTTP_PROXY: "http://a.test" }, undefined],
  ["http://api.test", { HTTP_PROXY: "http://a.test" }, "http://a.test"],
  ["https://127.0.0.1:6443", { HTTPS_PROXY: "http://a.test" }, undefined],
  ["https://[::1]:6443", { HTTPS_PROXY: "http://a.test" }, undefined],
])("%s with %o goes through %s", ([server, env, proxy]) => {
  expect(proxyFor(server, env)).toBe(proxy);
});

test.for<[string, string, boolean]>([
  ["*", "api.test", true],
  ["other.test, API.test", "api.test", true],
  ["api.test", "eu.api.test", true],
  ["api.test", "myapi.test", false],
  [".api.test", "api.test", false],
  ["*.api.test", "eu.api.test", true],
  ["api.test:443", "api.test", true],
  ["api.test:443", "api.test:6443", false],
  ["192.0.2.0/24", "192.0.2.7", true],
  ["192.0.2.0/29", "192.0.2.8", false],
  ["192.0.2.0/99", "192.0.2.7", false],
  ["2.7", "192.0.2.7", false],
  ["2001:db8::/32", "[2001:db8::1]", true],
  ["[2001:db8::1]:443", "[2001:db8::1]", true],
  [",", "api.test", false],
  ["*.api.test", "api.test", false],
  ["other.test api.test", "api.test", false],
  ["2001:db8:0::1", "[2001:db8::1]", true],
])("NO_PROXY=%s exempts %s: %s", ([NO_PROXY, host, isExempt]) => {
  expect(proxyFor(`https://${host}`, { HTTPS_PROXY: "http://a.test", NO_PROXY }) === undefined).toBe(isExempt);
});
