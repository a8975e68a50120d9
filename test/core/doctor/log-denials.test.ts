import fc from "fast-check";
import { expect, test } from "vitest";
import { denialsIn } from "../../../src/core/doctor/logs/denials.js";
import { describePermission } from "../../../src/core/k8s/rbac.js";
import { refusal, USER } from "./objects.js";

const briefs = (log: string, writer?: string): string[] =>
  denialsIn(log, writer).map(({ permission, namespace }) => `${describePermission(permission)} ${namespace ?? "-"}`);

const JOBS = refusal();
const GRANT = `roles.rbac.authorization.k8s.io "r" is forbidden: user "${USER}" (groups=["system:authenticated"]) is attempting to grant RBAC permissions not currently held:
{APIGroups:[""], Resources:["pods/log"], Verbs:["get"]}
{APIGroups:["apps"], Resources:["replicasets"], Verbs:["list" "watch"]}`;
const GRANTED = ["get pods/log shop", "list replicasets.apps shop", "watch replicasets.apps shop"];
const fabric8 = (request: string, message = "Forbidden."): string =>
  `io.fabric8.kubernetes.client.KubernetesClientException: Failure executing: ${request.replace(" ", " at: https://10.96.0.1:443")}. Message: ${message}`;

test.each([
  ["klog", `E0812 16:54:44.1 1 reflector.go:147] Failed to watch *v1.Job: ${JOBS}`],
  ["zap", JSON.stringify({ level: "error", error: JOBS })],
  ["logfmt", `level=error msg=${JSON.stringify(JOBS)}`],
  ["Ansible", JSON.stringify({ msg: `b'${JSON.stringify({ message: JOBS }).replaceAll("\\", "\\\\")}'` })],
  [
    "fabric8",
    fabric8("GET /apis/batch/v1/namespaces/shop/jobs/x", `${JOBS}. Received status: Status(message=${JOBS})`),
  ],
  ["unicode escapes", JOBS.replaceAll('"', "\\u0022")],
  ["HTML", JOBS.replaceAll('"', "&quot;")],
  ["CSV", `1,"${JSON.stringify(JOBS).replaceAll('"', '""')}"`],
  ["typographic quotes", JOBS.replace(/"([^"]*)"/g, "\u201c$1\u201d")],
  ["colour", JOBS.replace("cannot", "\u001b[1;31mcannot\u001b[0m")],
  ["Windows line ends", `a\r\n${JOBS}\r\nb`],
  ["folded YAML", `  message: '${JOBS.replace(/ (User|resource|the)/g, "\n    $1")}'`],
  ["a terminal's width", JOBS.replace(/.{60}/g, "$&\n")],
  ["Kubernetes 1.11", `jobs.batch is forbidden: User "${USER}" cannot get jobs.batch in the namespace "shop"`],
])("finds a denial once in %s", (_, log) => {
  expect(briefs(log, "writer")).toEqual(["get jobs.batch shop"]);
  expect(denialsIn(log)).toMatchObject([{ user: USER, count: 1 }]);
});

test.each([
  [`User "${USER}" cannot list resource "nodes" in API group "" at the cluster scope`, ["list nodes -"]],
  [`User "${USER}" cannot get path "/metrics"`, ["get /metrics -"]],
  [refusal({ verb: "update", resource: "kilns/status", group: "kilns.test" }), ["update kilns.kilns.test/status shop"]],
  [GRANT, GRANTED],
  [JSON.stringify(JSON.stringify(GRANT)), GRANTED],
  [fabric8("GET /apis/a.io/v1/namespaces/shop/kilns?allowWatchBookmarks=true&watch=true"), ["watch kilns.a.io shop"]],
  [fabric8("GET /api/v1/nodes"), ["list nodes -"]],
  [fabric8("GET /api/v1/namespaces/shop"), ["get namespaces -"]],
  [fabric8("PUT /apis/a.io/v1/namespaces/shop/kilns/big/status"), ["update kilns.a.io/status shop"]],
  [fabric8("POST /api/v1/namespaces/shop/pods", 'Forbidden! pods "a" is forbidden: exceeded quota'), []],
  ['pods "a" is forbidden: violates PodSecurity "restricted:latest"', []],
  ["the user cannot log in", []],
  [refusal({ resource: "jobs;reboot" }), []],
  [refusal({ namespace: "$(id)" }), []],
])("reads %s", (log, expected) => {
  expect(briefs(log, "writer")).toEqual(expected);
});

test("a refusal that names no user is the writer's, if one is given", () => {
  expect(denialsIn(fabric8("GET /api/v1/nodes"))).toEqual([]);
  expect(denialsIn(fabric8("GET /api/v1/nodes"), USER)).toMatchObject([{ user: USER }]);
});

test("folds repeats, and tells where they begin and end", () => {
  const log = ["a user came", JOBS, refusal({ verb: "create" }), "", `${JOBS} ${JOBS}`].join("\n");
  expect(denialsIn(log)).toMatchObject([
    { count: 2, line: 2, lastLine: 5, objectName: "migrate" },
    { count: 1, line: 3 },
  ]);
});

test("names the roles that are bound and absent", () => {
  const absent = ["a", "b"].map((name) => `clusterrole.rbac.authorization.k8s.io "${name}" not found`);
  expect(denialsIn(`${JOBS}: RBAC: [${absent.join(", ")}]`)[0]?.absentRoles).toEqual([
    "clusterrole/a",
    "clusterrole/b",
  ]);
});

test("any layers of JSON and any noise around them leave the denial as it is", () => {
  const layers = fc.array(fc.tuple(fc.string(), fc.string()), { maxLength: 6 });
  fc.assert(
    fc.property(layers, (noise) => {
      const log = noise.reduce((inner, [before, after]) => JSON.stringify({ m: `${before} ${inner} ${after}` }), JOBS);
      expect(briefs(log)).toEqual(["get jobs.batch shop"]);
    }),
    { seed: 5 },
  );
});

test("comes through long runs of what its patterns begin with", () => {
  const runs = ["\\", '"', 'User "', "{", "roles.rbac", " "].map((piece) => `User cannot ${piece.repeat(300_000)}`);
  expect(briefs([...runs, JOBS].join("\n"))).toEqual(["get jobs.batch shop"]);
});
