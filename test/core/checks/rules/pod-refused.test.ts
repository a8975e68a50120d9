import { expect, test } from "vitest";
import { withMetadata } from "../../../../src/core/k8s/object.js";
import { briefs, gapsOf, messagesOf, plain, SETTINGS } from "../kilns.js";
import { ACCOUNT, NEWER, operator } from "../running.js";
import { checkInline } from "../support.js";

const RULE = "pod-refused";
const reading = (key: string) => ({ env: [{ name: "MODE", valueFrom: { configMapKeyRef: { name: "kiln", key } } }] });
const mounting = operator(
  { volumeMounts: [{ name: "tls", mountPath: "/tls" }] },
  { volumes: [{ name: "tls", secret: { secretName: "tls" } }] },
);

test("offline, what is new and not in the release is not checked", async () => {
  const result = await checkInline([operator()], [mounting]);
  expect(result.verdict).toBe("pass");
  expect(gapsOf(result)).toContain("whether secret/tls exists");
  expect(gapsOf(result)).not.toContain("serviceaccount/kiln exists");
});

test.each([
  ["a Certificate", plain("cert-manager.io/v1", "Certificate", { spec: { secretName: "tls" } }), false],
  ["a SealedSecret", plain("bitnami.com/v1alpha1", "SealedSecret", {}, "tls"), false],
  [
    "OpenShift",
    withMetadata(plain("v1", "Service"), {
      annotations: { "service.beta.openshift.io/serving-cert-secret-name": "tls" },
    }),
    false,
  ],
  [
    "a reader of one key",
    plain("monitoring.coreos.com/v1", "ServiceMonitor", { spec: { ca: { secret: { name: "tls", key: "tls.crt" } } } }),
    true,
  ],
  [
    "a label's value",
    plain("monitoring.coreos.com/v1", "ServiceMonitor", { spec: { selector: { matchLabels: { app: "tls" } } } }),
    true,
  ],
])("a Secret that %s names stays open: %#", async (_, maker, isOpen) => {
  expect(gapsOf(await checkInline([operator()], [maker, mounting])).includes("secret/tls")).toBe(isOpen);
});

test("what the upgrade deletes is sure to be absent, even for pods that run on", async () => {
  const result = await checkInline([ACCOUNT, operator()], [operator()]);
  expect(briefs(RULE, result)).toEqual(["error kiln spec.template.spec.serviceAccountName"]);
});

test("a key that the release's own ConfigMap lacks", async () => {
  const check = (key: string) => checkInline([SETTINGS, operator()], [SETTINGS, operator(reading(key))]);
  expect(messagesOf(RULE, await check("speed"))).toContain("configmap/kiln has no key speed");
  expect(messagesOf(RULE, await check("mode"))).toBe("");
});

test.each([
  [{ enforce: "restricted" }, ["error kiln spec.template.spec.containers[0].securityContext.seccompProfile.type"]],
  [{ enforce: "baseline" }, []],
  [{ warn: "restricted" }, []],
  [{ enforce: "restricted", "enforce-version": "v1.18" }, []],
])("the release's own Namespace with %j", async (modes, expected) => {
  const labels = Object.fromEntries(
    Object.entries(modes).map(([mode, level]) => [`pod-security.kubernetes.io/${mode}`, level]),
  );
  const namespace = withMetadata(plain("v1", "Namespace", {}, "default"), { labels });
  expect(briefs(RULE, await checkInline([operator()], [namespace, operator(NEWER)]))).toEqual(expected);
});

test.each([
  ["baseline", "latest", "1.34", true],
  ["baseline", "latest", "1.35", false],
  ["baseline", "v1.34", "1.35", true],
  ["restricted", "latest", "1.35", true],
])("an unmasked /proc in a user namespace, at %s:%s on %s", async (level, pinned, kubeVersion, isRefused) => {
  const enforce = "pod-security.kubernetes.io/enforce";
  const labels = { [enforce]: level, [`${enforce}-version`]: pinned };
  const namespace = withMetadata(plain("v1", "Namespace", {}, "default"), { labels });
  const unmasked = operator({ securityContext: { procMount: "Unmasked" } }, { hostUsers: false });
  const result = await checkInline([operator()], [namespace, unmasked], { kubeVersion });
  expect(messagesOf(RULE, result).includes("procMount")).toBe(isRefused);
});
