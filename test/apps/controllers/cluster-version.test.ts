import { readFileSync } from "node:fs";
import * as openpgp from "openpgp";
import { describe, expect, test } from "vitest";
import { capabilitiesFor } from "../../../src/apps/controllers/cluster-version/capabilities.js";
import { updatesIn } from "../../../src/apps/controllers/cluster-version/graph.js";
import { blockersOf, unmetPreconditions } from "../../../src/apps/controllers/cluster-version/preconditions.js";
import { recommendationFor } from "../../../src/apps/controllers/cluster-version/risks.js";
import { faultOfSignature, readKeyring } from "../../../src/apps/controllers/cluster-version/signature.js";
import {
  summarised,
  withCount,
  withSuccess,
  withTarget,
} from "../../../src/apps/controllers/cluster-version/status.js";
import { failingFor, StuckClock } from "../../../src/apps/controllers/cluster-version/stuck.js";
import { healthOf } from "../../../src/core/health/health-of.js";
import { conditionIn } from "../../../src/core/k8s/conditions.js";
import * as kinds from "../../../src/core/k8s/kinds.js";
import { keyOf } from "../../../src/core/k8s/object.js";
import type { VersionStatus } from "../../../src/core/release/cluster-version.js";
import { needing, settings } from "../../inputs/sources/payload/fixtures.js";
import { claimFor, Signer } from "./signer.js";

const at = (seconds: number) => new Date(seconds * 1000);
const operator = (name: string, conditions: Record<string, string>, version = "1.0.0"): any => ({
  ...kinds.CLUSTER_OPERATOR,
  metadata: { name, annotations: { "pawl.dev/expected-versions": "operator=1.0.0" } },
  status: {
    conditions: Object.entries(conditions).map(([type, status]) => ({ type, status, reason: "Why", message: "words" })),
    versions: [{ name: "operator", version }],
  },
});

test.each([
  [{ Available: "True", Progressing: "True" }, "1.0.0", undefined],
  [{ Available: "True", Degraded: "False" }, "0.9.0", "operator is at 0.9.0, not 1.0.0"],
  [{ Available: "True", Degraded: "True" }, "1.0.0", "Degraded is True (Why: words)"],
  [{ Available: "Unknown" }, "1.0.0", "Available is Unknown (Why: words)"],
  [{}, "1.0.0", "it has not reported that it is available"],
])("a ClusterOperator with %j at %s", (conditions, version, reason) => {
  expect(healthOf(operator("dns", conditions, version))).toEqual(
    reason ? { state: "waiting", reason } : { state: "healthy" },
  );
});

describe("preconditions", () => {
  /** Newest first, with `~` for one that is Partial. */
  const historyOf = (text: string): any[] =>
    text
      .split(" ")
      .filter(Boolean)
      .map((each) => ({ version: each.replace("~", ""), state: each.endsWith("~") ? "Partial" : "Completed" }));

  test.each([
    ["", "9.0.0", false, ""],
    ["4.17.0", "4.17.9", true, ""],
    ["4.17.0", "4.18.0", false, ""],
    ["4.17.0", "4.18.0", true, "Upgradeable is False: the operator dns is not upgradeable (Why: words)"],
    ["4.17.0", "4.19.0", false, "it skips 4.18 on the way from 4.17.0"],
    ["4.17.2", "4.17.1", false, "it is a downgrade from 4.17.2"],
    ["4.17.2 4.17.1", "4.17.1", false, ""],
    ["4.17.2 4.17.1 4.17.0", "4.17.0", false, "it is a downgrade from 4.17.2"],
    ["4.18.0 4.17.1", "4.17.1", false, "it is a downgrade from 4.18.0"],
    ["4.18.0", "4.18.0-rc.1", false, "it is a downgrade from 4.18.0"],
    ["4.18.0~ 4.17.0", "4.18.1", false, ""],
    [
      "4.18.0~ 4.17.0",
      "4.19.0",
      false,
      "it skips 4.18 on the way from 4.17.0; Upgradeable is False: the update to 4.18.0 has not finished",
    ],
    ["4.22.0", "5.0.0", false, ""],
    ["1.9.0", "2.0.0", false, ""],
    ["1.8.0", "2.0.0", false, "it is another major version, and its release-metadata does not list 1.8.0 as previous"],
  ])("from [%s] to %s, held: %s", (text, version, isHeld, expected) => {
    const history = historyOf(text);
    const blockers = blockersOf(
      [operator("dns", { Upgradeable: isHeld ? "False" : "True" })],
      { unmanaged: [] },
      history,
    );
    expect(unmetPreconditions({ version, previous: ["1.9.0"] }, history, blockers).join("; ")).toBe(expected);
  });
});

describe("the status", () => {
  const target = (status: VersionStatus, version: string) =>
    withTarget(status, { version, image: version, verified: true }, at(1));
  const count = (done: number, revision = 1): any => ({
    revision,
    done,
    total: 486,
    percent: Math.floor((done * 100) / 486),
  });
  const fresh = target({ conditions: [], history: [] }, "1.0.0");
  const applied = withSuccess(fresh, count(486), at(2));
  const messageOf = (status: VersionStatus) => conditionIn(summarised(status, at(3)), "Progressing")?.message;

  test("485 of 486 is 99%, and names operators first", () => {
    const stuckManifests = [
      { ...kinds.DEPLOYMENT, name: "web" },
      { ...kinds.CLUSTER_OPERATOR, name: "dns" },
      { ...kinds.CLUSTER_OPERATOR, name: "console" },
    ].map((object) => ({ object, reason: "", since: "" }));
    expect(messageOf({ ...withCount(fresh, count(485)), stuckManifests })).toBe(
      "Working towards 1.0.0: 485 of 486 done (99% complete), waiting on console, dns, deployment/web",
    );
  });

  test("a later pass does not rewind the count, and a new target has its own", () => {
    expect(withCount(withCount(fresh, count(400)), count(3)).progress?.done).toBe(400);
    expect(withCount(applied, count(3, 2)).progress).toEqual(count(486));
    const retargeted = target(withCount(target(applied, "1.0.1"), count(100, 2)), "1.0.2");
    expect(messageOf(retargeted)).toBe("Working towards 1.0.2");
    expect(retargeted.history.map(({ state, completionTime }) => [state, Boolean(completionTime)])).toEqual([
      ["Partial", false],
      ["Partial", true],
      ["Completed", true],
    ]);
  });

  test("a change of capabilities is progress until it is applied, and leaves the count whole", () => {
    const changed = { ...withSuccess(fresh, { ...count(486), sourceDigest: "a" }, at(2)), versionHash: "b" };
    expect(conditionIn(summarised(changed, at(3)), "Progressing")).toMatchObject({
      status: "True",
      reason: "Reconfiguring",
    });
    const whole = withSuccess(changed, { revision: 2, total: 490, sourceDigest: "b" }, at(4));
    expect([messageOf(whole), whole.progress]).toEqual(["Cluster version is 1.0.0", count(486)]);
  });

  test("the history is cut to 100, and keeps the version that was applied", () => {
    const { history } = Array.from({ length: 120 }).reduce(
      (status: VersionStatus, _, index) => target(status, `1.1.${index}`),
      applied,
    );
    expect([history.length, history[0]?.version, history[99]?.version]).toEqual([100, "1.1.119", "1.0.0"]);
  });

  test("a manifest stays stuck since it first was, through a short gap and a restart", () => {
    const wait = { object: { ...kinds.CLUSTER_OPERATOR, name: "dns" }, reason: "a" };
    const first = new StuckClock().stamp([wait], at(10));
    const clock = new StuckClock(first);
    clock.stamp([], at(500));
    expect(clock.stamp([{ ...wait, reason: "b" }], at(510))).toMatchObject([
      { reason: "b", since: "1970-01-01T00:00:10Z" },
    ]);
    clock.stamp([], at(520));
    expect(clock.stamp([wait], at(600))).toMatchObject([{ since: "1970-01-01T00:10:00Z" }]);
  });

  test("a failed Job names the annotation that runs it again, since the controller has no such flag", () => {
    const wait = { object: { ...kinds.JOB, name: "a" }, reason: "it failed (--rerun-failed runs it again)" };
    expect(new StuckClock().stamp([wait], at(0))[0]?.reason).toMatch(/annotation pawl.dev\/retry runs it again/);
  });

  test.each([
    [{ Available: "False" }, false, 10, "False AsExpected"],
    [{ Available: "False" }, false, 300, "True ClusterOperatorNotAvailable"],
    [{ Available: "True", Degraded: "True" }, false, 300, "True ClusterOperatorDegraded"],
    [{ Available: "True" }, false, 1000, "False AsExpected"],
    [{ Available: "True" }, false, 1800, "Unknown SlowClusterOperator"],
    [{ Available: "True" }, true, 0, "True UpdatePayloadFailed"],
  ])("Failing, with %j, failed: %s, after %i s", (conditions, failed, seconds, expected) => {
    const stuck = [
      { object: { ...kinds.CLUSTER_OPERATOR, name: "dns" }, reason: "r", failed, since: at(0).toISOString() },
    ];
    const { status, reason } = failingFor(
      stuck,
      (name) => operator(name, conditions),
      { operatorMs: 300_000, otherMs: Infinity },
      at(seconds),
    );
    expect(`${status} ${reason}`).toBe(expected);
  });

  test("an operator's patience runs from when it turned unavailable, however long it has been awaited", () => {
    const stuck = [{ object: { ...kinds.CLUSTER_OPERATOR, name: "dns" }, reason: "r", since: at(0).toISOString() }];
    const dns = operator("dns", { Available: "False" });
    dns.status.conditions[0].lastTransitionTime = at(600).toISOString();
    const failingAt = (seconds: number, operatorMs: number) =>
      failingFor(stuck, () => dns, { operatorMs, otherMs: Infinity }, at(seconds)).status;
    expect([failingAt(610, 300_000), failingAt(900, 300_000), failingAt(590, 0)]).toEqual(["False", "True", "True"]);
  });
});

test.each([
  ["vCurrent", [], [], [], ["Console Kilns MachineAPI", ""]],
  ["None", ["Kilns", "Nonesuch"], [], [], ["Kilns", ""]],
  ["v4.11", [], [], [], ["MachineAPI", ""]],
  ["v4.14", [], [], [], ["Console MachineAPI", ""]],
  ["None", [], ["Console"], [], ["Console", "Console"]],
  ["None", [], [], ["Kilns"], ["Kilns", "Kilns"]],
])("capabilities of %s and %j, with %j enabled and %j installed", (baseline, more, enabled, there, expected) => {
  const objectFor = (name: string) => settings(`a/${name}`, "1", needing(name));
  const payload: any = { manifests: ["Console", "Kilns", "MachineAPI"].map((name) => ({ object: objectFor(name) })) };
  const installed = new Set(there.map((name) => keyOf(objectFor(name))));
  const result = capabilitiesFor(payload, { baseline, additionalCapabilities: more }, { enabled, installed });
  expect([result.enabled.join(" "), result.implicit.join(" ")]).toEqual(expected);
});

describe("the update graph", () => {
  const nodes = ["1.0.0", "1.0.2", "1.0.10", "1.1.0"].map((version) => ({ version, payload: `os:${version}` }));

  test("a conditional edge overrules a plain one, and gathers its risks", () => {
    const risky = (name: string, from = "1.0.0") => ({ edges: [{ from, to: "1.1.0" }], risks: [{ name }] });
    const graph = {
      nodes,
      edges: [
        [0, 1],
        [0, 3],
        [0, 2],
        [1, 2],
      ],
      conditionalEdges: [risky("A"), risky("B"), risky("C", "1.0.2")],
    };
    expect(updatesIn(graph, "1.0.0", "stable")).toMatchObject({
      plain: [{ version: "1.0.10" }, { version: "1.0.2" }],
      conditional: [{ release: { image: "os:1.1.0" }, risks: [{ name: "A" }, { name: "B" }] }],
    });
  });

  test.each([
    [[], "ResponseInvalid"],
    [{ nodes: [{ version: "one" }] }, "ResponseInvalid"],
    [{ nodes, edges: [[0, 9]] }, "ResponseInvalid"],
    [{ nodes, conditionalEdges: [{ edges: [{ from: "1.0.0", to: "7.0.0" }] }] }, "ResponseInvalid"],
    [{ nodes: nodes.slice(1) }, "VersionNotFound"],
  ])("%j is refused", (graph, reason) => {
    expect(() => updatesIn(graph, "1.0.0", "stable")).toThrow(expect.objectContaining({ reason }));
  });

  test.each([
    [["Always"], "False R0"],
    [["yes", "Always"], "False MultipleReasons"],
    [["no"], "True NotExposedToRisks"],
    [["no", "broken"], "Unknown EvaluationFailed"],
    [["broken Always"], "False R0"],
    [["no Always"], "True NotExposedToRisks"],
    [["Novel"], "Unknown EvaluationFailed"],
  ])("risks with the rules %j", async (rules, expected) => {
    const ruleOf = (word: string) =>
      /^[A-Z]/.test(word) ? { type: word } : { type: "PromQL", promql: { promql: word } };
    const risks = rules.map((text, index) => ({
      name: `R${index}`,
      url: "",
      message: "m",
      matchingRules: text.split(" ").map(ruleOf),
    }));
    const query = (promql: string) =>
      promql === "broken" ? Promise.reject(new Error("down")) : Promise.resolve(promql === "yes");
    const { status, reason } = await recommendationFor(risks, query);
    expect(`${status} ${reason}`).toBe(expected);
  });
});

test("a signature counts only from the keyring, for the digest, and as it was signed", async () => {
  const [ours, spare, theirs] = await Promise.all([Signer.make(), Signer.make(), Signer.make()]);
  const keyring = await readKeyring("keys", `${spare.publicKey}\n${ours.publicKey}`.replaceAll("\n", "\r\n"));
  const digest = `sha256:${"a".repeat(64)}`;
  const faultOf = (bytes: Uint8Array) => faultOfSignature(bytes, digest, keyring);
  const claim = claimFor(digest);
  const altered = Buffer.from(await ours.sign(claimFor(`sha256:${"b".repeat(64)}`)));
  altered.write("a".repeat(64), altered.indexOf("b".repeat(64)));
  const unsigned = await openpgp.createMessage({ binary: Buffer.from(JSON.stringify(claim)) });

  expect(await faultOf(await ours.sign(claim))).toBeUndefined();
  expect(await faultOf(await theirs.sign(claim))).toMatch(/signing key/);
  expect(await faultOf(await ours.sign(claimFor(`sha256:${"b".repeat(64)}`)))).toBe("it is for another digest");
  expect(await faultOf(await ours.sign({ ...claim, more: 1 }))).toBe("it has fields that are not known");
  expect(await faultOf(await ours.sign({ critical: { ...claim.critical, type: "other" } }))).toBe(
    "it is not the signature of an image",
  );
  expect(await faultOf(altered)).toMatch(/digest did not match|verification failed/i);
  expect(await faultOf(unsigned.write() as Uint8Array)).toMatch(/not signed/);
  expect(await faultOf(Buffer.from("<html>"))).toEqual(expect.any(String));
  await expect(readKeyring("keys", "ssh-rsa AAAA")).rejects.toThrow("keys holds no armoured OpenPGP public key");
});

test("a signature by skopeo standalone-sign holds under the key that gpg exports", async () => {
  const { digest, publicKey, signature } = JSON.parse(
    readFileSync(new URL("skopeo-signature.json", import.meta.url), "utf8"),
  );
  const keyring = await readKeyring("keys", publicKey);
  expect(await faultOfSignature(Buffer.from(signature, "base64"), digest, keyring)).toBeUndefined();
});
