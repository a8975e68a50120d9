import { createServer, type RequestListener } from "node:http";
import { expect, it } from "vitest";
import { LIMITS } from "../../../src/inputs/sources/limits.js";
import { listen } from "../../io/kube/fixtures.js";
import { configMap, namesIn, refusalOf, render } from "./fixtures.js";

const serve = async (listener: RequestListener) => `127.0.0.1:${await listen(createServer(listener))}`;
const fetched = (url: string, signal?: AbortSignal) => render(url, { env: {}, signal });

it("follows redirects, and names the URL without its credentials", async () => {
  const host = await serve(({ url }, response) =>
    url === "/real" ? response.end(configMap("a")) : response.writeHead(302, { location: "/real" }).end(),
  );
  const release = await fetched(`http://user:hunter2@${host}/app.yaml?token=hunter2`);
  expect(namesIn(release)).toEqual(["a"]);
  expect(release.manifests[0]!.origin).toEqual({ file: `http://${host}/app.yaml`, line: 1 });
});

it("sends a password to the server that it was given for, and to no other", async () => {
  const seen: unknown[] = [];
  const mirror = await serve(({ headers }, response) => {
    seen.push(headers.authorization);
    response.end(configMap("a"));
  });
  const host = await serve(({ headers }, response) => {
    seen.push(headers.authorization);
    response.writeHead(307, { location: `http://${mirror}/` }).end();
  });
  await fetched(`http://user:hunter2@${host}/`);
  expect(seen).toEqual([`Basic ${btoa("user:hunter2")}`, undefined]);
});

it.each<[string, RequestListener]>([
  ["the server answered 404 Not Found", (_, response) => response.writeHead(404).end()],
  ["it is a web page; give the address of the raw file", (_, response) => response.end("\n<!DOCTYPE html><html>")],
  ["it redirects more than 10 times", (_, response) => response.writeHead(302, { location: "/" }).end()],
  [
    "is larger than the limit of 128 MiB",
    (_, response) => response.writeHead(200, { "content-length": LIMITS.bytes + 1 }).write("a"),
  ],
  [
    "the connection was cut",
    (_, response) => response.writeHead(200, { "content-length": 999 }).write(configMap("a"), () => response.destroy()),
  ],
])("says that %s", async (reason, listener) => {
  const message = await refusalOf(fetched(`http://${await serve(listener)}/app.yaml?token=hunter2`));
  expect(message).toContain(reason);
  expect(message).toContain("/app.yaml");
  expect(message).not.toContain("hunter2");
});

it("refuses what is not a URL", async () => {
  expect(await refusalOf(fetched("https://"))).toBe("the source is not a valid URL");
});

it("gives way to an abort while the server is silent", async () => {
  const controller = new AbortController();
  const host = await serve(() => controller.abort(new Error("stopped")));
  await expect(fetched(`http://${host}/`, controller.signal)).rejects.toThrow(/^stopped$/);
});
