import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import * as kinds from "../../../src/core/k8s/kinds.js";
import { issueAuthority, issueServing } from "../../../src/inputs/sources/bundle/issue-certificate.js";
import { ASYNC, bindingPath, eventually, instancePath, offer, test } from "./market.js";
import { LOGIN, send } from "./replica.js";
import { writeFolder } from "./services.js";

const [NOTE, PASS, ROUTE] = [offer("note"), offer("pass"), offer("route")];
const ORDER = { ...NOTE, organization_guid: "org", space_guid: "space" };
const codes = (...replies: any[]) => replies.map(({ status, body }) => `${status} ${body.error ?? ""}`.trim());

describe.concurrent("the broker's API", () => {
  test("asks every route for a login and a version, and its probes for neither", async ({ market }) => {
    await market.open();
    const [instance, binding] = [instancePath("i"), bindingPath("i", "b")];
    const routes = [
      ...["/v2/catalog", instance, binding, `${instance}/last_operation`, `${binding}/last_operation`].map((path) => [
        "GET",
        path,
      ]),
      ...["PUT", "DELETE"].flatMap((method) => [instance, binding].map((path) => [method, path])),
      ["PATCH", instance],
    ];
    const statusWith = async (headers: Record<string, string>) =>
      new Set(
        await Promise.all(
          routes.map(async ([method, path]) => (await market.call(method!, path!, { headers })).status),
        ),
      );

    for (const authorization of ["", `Basic ${btoa("platform:wrong")}`, `Bearer ${btoa(LOGIN)}`, "Basic"])
      expect(await statusWith({ authorization })).toEqual(new Set([401]));
    for (const version of ["", "2.12", "1.17", "3.0", "two"])
      expect(await statusWith({ "x-broker-api-version": version })).toEqual(new Set([412]));
    const headers = { "x-broker-api-version": "2.13", "x-broker-api-request-identity": "trace-1" };
    const catalog = await market.call("GET", "/v2/catalog", { headers });
    expect([
      catalog.body.services.map(({ name }: any) => name),
      catalog.headers["x-broker-api-request-identity"],
    ]).toEqual([["note", "pass", "route", "server"], "trace-1"]);
    const probe = async (path: string) => (await market.call("GET", path, { headers: { authorization: "" } })).body;
    expect([await probe("/healthz"), await probe("/readyz")]).toEqual(["ok\n", "ok\n"]);
    expect(await probe("/metrics")).toContain('broker_requests_total{call="catalog",status="200"} 1');
  });

  test("refuses bad input with a 4xx that says why, and changes nothing", async ({ market }) => {
    await market.open();
    await market.provisioned("old", NOTE);
    const versions = async () =>
      (await market.contents()).filter(({ kind }) => kind !== "Lease").map(({ metadata }) => metadata.resourceVersion);
    const before = await versions();
    const [fresh, old, binding] = [instancePath("new"), instancePath("old"), bindingPath("old", "b")].map(
      (path) => `${path}?${ASYNC}`,
    );
    const cases: [string, string, unknown, number, RegExp][] = [
      ["PUT", fresh!, '{"password": "hunter2', 400, /^The body is not valid JSON in UTF-8\.$/],
      ["PUT", fresh!, Buffer.from([0x7b, 0xff, 0x7d]), 400, /not valid JSON/],
      ["PUT", fresh!, [], 400, /must be a JSON object/],
      ["PUT", fresh!, `{"parameters":${"[".repeat(50_000)}${"]".repeat(50_000)}}`, 400, /nested/],
      ["PUT", fresh!, '{"parameters":{"n":1e999}}', 400, /too large/],
      ["PUT", fresh!, { ...ORDER, parameters: { text: "x".repeat(2_000_000) } }, 413, /128 KiB/],
      ...Object.keys(ORDER).map((key): any => [
        "PUT",
        fresh,
        { ...ORDER, [key]: "" },
        400,
        new RegExp(`${key} is missing`),
      ]),
      ["PUT", fresh!, { ...ORDER, service_id: 7 }, 400, /must be a string/],
      ["PUT", fresh!, { ...ORDER, service_id: "constructor" }, 400, /names no service/],
      ["PUT", fresh!, { ...ORDER, plan_id: "pass-small" }, 400, /names no plan/],
      ["PUT", fresh!, { ...ORDER, parameters: "x" }, 400, /must be an object/],
      ["PUT", fresh!, { ...ORDER, context: { namespace: 1 } }, 400, /namespace must be a string/],
      [
        "PUT",
        fresh!,
        { ...ORDER, parameters: { token: 1, other: 1 } },
        400,
        /other is not allowed and parameters.token must be string/,
      ],
      ["PUT", fresh!, { ...ORDER, parameters: { title: "a: b" } }, 400, /parameters.title may hold only/],
      ["PUT", fresh!, { ...ORDER, maintenance_info: { version: "9.0.0" } }, 422, /no maintenance_info/],
      ["PUT", instancePath("new"), ORDER, 422, /accepts_incomplete/],
      ["PUT", `${instancePath("new")}?accepts_incomplete=perhaps`, ORDER, 400, /true or false/],
      ["PUT", "/v2/service_instances/%E0%A4%A", ORDER, 400, /percent-encoded/],
      ["PUT", old!, { ...ORDER, plan_id: "note-large" }, 409, /other attributes/],
      ["PUT", instancePath("old"), ORDER, 422, /accepts_incomplete/],
      ["PATCH", fresh!, NOTE, 404, /no such instance/],
      ["PATCH", old!, PASS, 400, /not that of the instance/],
      ["PATCH", old!, { ...NOTE, parameters: { text: 1 } }, 400, /text must be string/],
      ["PATCH", old!, { ...NOTE, context: { namespace: "default" } }, 422, /another namespace/],
      ["PATCH", old!, { ...offer("note", "large"), maintenance_info: { version: "1.0.0" } }, 422, /is at 2.0.0/],
      ["PATCH", instancePath("old"), NOTE, 422, /accepts_incomplete/],
      ["DELETE", `${old}&plan_id=x`, undefined, 400, /service_id is missing/],
      ["DELETE", `${old}&plan_id=x&service_id=pass`, undefined, 400, /not that of the instance/],
      ["DELETE", `${instancePath("old")}?plan_id=x&service_id=note`, undefined, 422, /accepts_incomplete/],
      ["PUT", binding!, { service_id: "note" }, 400, /plan_id is missing/],
      ["PUT", binding!, { ...NOTE, parameters: { label: 1 } }, 400, /label must be string/],
      ["PUT", binding!, { predecessor_binding_id: "a" }, 400, /cannot be rotated/],
      ["PUT", bindingPath("new", "b"), NOTE, 404, /no such instance/],
      ["DELETE", `${binding}&service_id=note`, undefined, 400, /plan_id is missing/],
      ["GET", `${instancePath("old")}/last_operation?operation=other`, undefined, 400, /no such operation/],
      ["GET", `${instancePath("old")}/last_operation?operation=deprovision`, undefined, 400, /no such operation/],
      ["GET", `${instancePath("new")}/last_operation`, undefined, 404, /no such instance/],
      ["POST", "/v2/catalog", {}, 405, /takes GET/],
      ["GET", "/v1/catalog", undefined, 404, /no such path/],
    ];
    for (const [method, path, body, status, description] of cases) {
      const reply = await market.call(method, path, { body });
      expect([method, path, reply.status, reply.body.description]).toEqual([
        method,
        path,
        status,
        expect.stringMatching(description),
      ]);
    }
    expect(await versions()).toEqual(before);
  });

  test("takes any text for an ID", async ({ market }) => {
    await market.open();
    const ids = ["UPPER/lower", "..", "a b?#%", "ünï😀\0", "last_operation", "x".repeat(2000), "upper/LOWER"];
    await Promise.all(
      ids.map(async (id) => {
        await market.provisioned(id, NOTE);
        expect(codes(await market.bind(id, id, NOTE), await market.call("GET", bindingPath(id, id)))).toEqual([
          "201",
          "200",
        ]);
        await market.deprovisioned(id, NOTE);
      }),
    );
    await market.expectNothingLeft();
  });

  test("puts parameters in as values, and passwords only in Secrets", async ({ market }) => {
    await market.open();
    const parameters = { text: "a: b\n---\nkind: Pod ${secrets.password} $(id)", token: "t0ken-of-mine" };
    const { release, namespace } = await market.provisioned("a/b", NOTE, { parameters });
    const { credentials } = (await market.bind("a/b", "b", NOTE)).body;

    const [note, secret] = await Promise.all<any>(
      [kinds.CONFIG_MAP, kinds.SECRET].map((type) => market.cluster.get({ ...type, namespace, name: release })),
    );
    expect([note.data.text, atob(secret.data.token), atob(secret.data.password)]).toEqual([
      parameters.text,
      parameters.token,
      credentials.password,
    ]);
    const fetched = (await market.call("GET", instancePath("a/b"))).body;
    expect(fetched).toMatchObject({
      ...NOTE,
      dashboard_url: "https://notes.example/a%2Fb",
      parameters: { text: parameters.text },
    });
    const open = (await market.contents()).map((object) => (object.kind === "Secret" ? object.metadata : object));
    expect(JSON.stringify([open, fetched, market.replicas[0]!.log()])).not.toMatch(
      new RegExp(`${parameters.token}|${credentials.password}|s3cret`),
    );
    expect((await market.pawl("status", release, "-n", namespace)).stdout).toContain("succeeded");
  });

  test("honours only a namespace that is allowed", async ({ market }) => {
    await market.open({ flags: ["--allow-namespace=kube-*"] });
    const contexts = [
      {},
      { namespace: "default" },
      { namespace: "kube-system" },
      { namespace: market.home },
      { namespace: `${market.home}/x` },
    ];
    await Promise.all(
      contexts.map(async (context, index) => {
        const { release, namespace } = await market.provisioned(`i${index}`, NOTE, { context });
        expect(namespace).toBe(release);
        await market.deprovisioned(`i${index}`, NOTE);
      }),
    );
    await market.expectNothingLeft();
  });

  test("updates what is named and keeps the rest", async ({ market }) => {
    await market.open();
    const { release: name, namespace } = await market.provisioned("i", NOTE, {
      parameters: { text: "first", title: "t" },
    });
    await market.provisioned("r", ROUTE);
    const change = {
      ...offer("note", "large"),
      parameters: { text: "second" },
      maintenance_info: { version: "2.0.0" },
    };

    expect((await market.finish(instancePath("i"), market.update("i", change))).state).toBe("succeeded");
    expect((await market.finish(instancePath("i"), market.update("i", { service_id: "note" }))).state).toBe(
      "succeeded",
    );

    expect((await market.call("GET", instancePath("i"))).body).toMatchObject({
      ...change,
      parameters: { text: "second", title: "t" },
    });
    expect((await market.cluster.get({ ...kinds.CONFIG_MAP, namespace, name }))?.data).toEqual({
      text: "second",
      title: "on t",
      plan: "large",
    });
    expect(await market.update("r", offer("route", "large"))).toMatchObject({
      status: 422,
      body: { update_repeatable: false },
    });
  });

  test("rotates a binding, and both stay valid", async ({ market }) => {
    await market.open();
    await market.provisioned("i", PASS);
    const first = await market.bind("i", "first", { ...PASS, parameters: { label: "mine" } });
    const rotation = { predecessor_binding_id: "first" };
    const second = await market.bind("i", "second", rotation);

    const others = [
      await market.bind("i", "second", rotation),
      await market.bind("i", "second", PASS),
      await market.bind("i", "third", { predecessor_binding_id: "none" }),
    ];
    expect(codes(first, second, ...others)).toEqual(["201", "201", "200", "409", "400"]);
    expect(second.body.credentials.key).not.toBe(first.body.credentials.key);
    expect(second.body.metadata.expires_at).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\dZ$/);
    expect(second.body.metadata.renew_before < second.body.metadata.expires_at).toBe(true);
    for (const [id, { body }] of Object.entries({ first, second }))
      expect((await market.call("GET", bindingPath("i", id))).body).toEqual({ ...body, parameters: { label: "mine" } });
  });

  test("binds as the plan and the caller's version allow", async ({ market }) => {
    await market.open();
    await Promise.all([
      market.provisioned("r", ROUTE),
      market.provisioned("closed", offer("route", "large")),
      market.provisioned("p", PASS),
    ]);
    const routed = await market.bind("r", "b", { ...ROUTE, bind_resource: { app_guid: "app-1" } });
    const old = await market.call("PUT", `${bindingPath("p", "b")}?${ASYNC}`, {
      body: PASS,
      headers: { "x-broker-api-version": "2.13" },
    });

    const refused = [
      await market.bind("r", "c", ROUTE),
      await market.bind("closed", "b", { ...offer("route", "large"), app_guid: "a" }),
    ];
    expect(codes(routed, old, await market.bind("p", "c", PASS, ASYNC), ...refused)).toEqual([
      "201",
      "201",
      "202",
      "422 RequiresApp",
      "400",
    ]);
    expect(routed.body).toEqual({ route_service_url: "https://routes.example/app-1" });

    const other = offer("pass", "large");
    expect(await market.bind("p", "d", other)).toMatchObject({
      status: 400,
      body: { description: "plan_id is not that of the instance, whose plan is small." },
    });
    expect(codes(await market.call("GET", bindingPath("p", "d")), await market.bind("p", "b", other))).toEqual([
      "404",
      "409",
    ]);
  });

  test("serves TLS under a prefix, and takes up a new certificate and password", async ({ market }) => {
    const validity = { notBefore: new Date(Date.now() - 60_000), notAfter: new Date(Date.now() + 3_600_000) };
    const issue = async () => {
      const authority = await issueAuthority(validity);
      const { certificate, key } = await issueServing(authority, ["localhost"], validity);
      writeFolder({ cert: certificate, key }, market.folder);
      return authority.certificate;
    };
    const ca = await issue();
    await market.open({
      flags: [`--tls-cert=${market.folder}/cert`, `--tls-key=${market.folder}/key`, "--path-prefix=/osb"],
    });
    const url = market.replicas[0]!.url.replace("127.0.0.1", "localhost");
    expect(
      codes(await send(url, "GET", "/osb/v2/catalog", { ca }), await send(url, "GET", "/v2/catalog", { ca })),
    ).toEqual(["200", "404"]);

    writeFileSync(join(market.folder, "auth"), "\uFEFFnew:one\r\n");
    const renewed = await issue();

    const headers = { authorization: `Basic ${btoa("new:one")}` };
    await eventually(async () =>
      expect((await send(url, "GET", "/osb/v2/catalog", { ca: renewed, headers })).status).toBe(200),
    );
    expect((await send(url, "GET", "/osb/v2/catalog", { ca: renewed })).status).toBe(401);
  });
});
