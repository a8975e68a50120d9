import { expect, it } from "vitest";
import { proxyFromEnvironment } from "../../../src/io/http/proxy.js";
import { maySendOn } from "../../../src/io/http/request.js";
import { isLoopback } from "../../../src/io/http/url.js";
import { imageAvailability } from "../../../src/io/oci/availability.js";
import { proxyTo } from "../../support/tunnel-proxy.js";
import { isolated, registryOf, textsOf } from "./setting.js";

it("does not fall back to plain HTTP for a host that is not loopback", async () => {
  const registry = await registryOf();
  await registry.push("app:1", { layers: [] });
  const proxy = await proxyTo(Number(registry.host.split(":")[1]));
  const reading = textsOf("registry.invalid/app:1", isolated({ HTTPS_PROXY: proxy.url }));
  await expect(reading).rejects.toThrow("plain HTTP is for loopback only");
  expect([proxy.asked, registry.requests]).toEqual([["registry.invalid:443"], []]);
});

it.each([
  ["localhost", true],
  ["127.8.0.1", true],
  ["[::1]", true],
  ["127.0.0.1.example", false],
  ["localhost.example", false],
  ["192.0.2.1", false],
])("takes %s for loopback: %s", (host, expected) => {
  expect(isLoopback(new URL(`http://${host}`))).toBe(expected);
});

it.each([
  ["https://a.example", "https://b.example", true],
  ["http://localhost", "http://127.0.0.1:1", true],
  ["http://localhost", "http://b.example", false],
  ["https://a.example", "http://localhost", false],
  ["https://a.example", "file:///a", false],
])("lets %s send the client on to %s: %s", (from, to, expected) => {
  expect(maySendOn(new URL(from), new URL(to))).toBe(expected);
});

it.each([
  [307, { location: "ftp://127.0.0.1/a?signature=x" }, "redirects to ftp://127.0.0.1/a, which is not https"],
  [307, { location: "/again" }, "redirects more than 10 times"],
  [401, { "www-authenticate": 'Bearer realm="ftp://127.0.0.1/token"' }, "a token service that is not an https URL"],
])("stops at %i with %j", async (status, headers, message) => {
  const registry = await registryOf();
  registry.intercept = (_request, response) => Boolean(response.writeHead(status, headers).end());
  await expect(textsOf(`${registry.host}/app:1`)).rejects.toThrow(message);
});

it.each([
  ["a.example", "", true],
  ["a.example", "b.example, .example", false],
  ["aa.example", "a.example", true],
  ["a.example:5000", "a.example:5000", false],
  ["192.0.2.1", "192.0.2.0/24", false],
  ["192.0.2.1", "192.0.2.0/99", true],
  ["a.example", "*", false],
  ["localhost", "", false],
])("for %s with NO_PROXY=%s, uses the proxy: %s", (host, NO_PROXY, used) => {
  const proxy = proxyFromEnvironment(new URL(`https://${host}`), { HTTPS_PROXY: "proxy.example:3128", NO_PROXY });
  expect(proxy?.href).toBe(used ? "http://proxy.example:3128/" : undefined);
});

it("tries again after a passing fault, but does not wait out a long rate limit", async () => {
  const registry = await registryOf();
  const { image } = await registry.push("app:1", { layers: [] });
  registry.intercept = (_request, response) => registry.requests.length < 3 && Boolean(response.writeHead(503).end());
  expect(await imageAvailability(image, isolated())).toMatchObject({ state: "available" });
  registry.requests.length = 0;
  registry.intercept = (_request, response) => Boolean(response.writeHead(429, { "retry-after": "3600" }).end());
  expect(await imageAvailability(image, isolated())).toMatchObject({ state: "unknown" });
  expect(registry.requests).toHaveLength(1);
});

it("stops when it is aborted", async () => {
  const [registry, stop] = [await registryOf(), new AbortController()];
  registry.intercept = () => {
    stop.abort(new Error("interrupted"));
    return true;
  };
  const asking = imageAvailability(`${registry.host}/app:1`, { ...isolated(), signal: stop.signal });
  await expect(asking).rejects.toThrow("interrupted");
});
