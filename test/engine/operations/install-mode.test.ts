import { expect, test } from "vitest";
import { checkOffline } from "../../../src/engine/index.js";
import { openSource } from "../../../src/inputs/sources/open.js";
import { bundleWith } from "../../inputs/sources/fixtures.js";

const CONVERSION = {
  type: "ConversionWebhook",
  deploymentName: "kiln-operator",
  admissionReviewVersions: ["v1"],
  conversionCRDs: ["kilns.pottery.pawl.test"],
};

/** `modes` are the first words of the supported ones, and "converts" for a conversion webhook. */
function bundle(modes: string, watchNamespaces?: string[]) {
  const folder = bundleWith(({ spec }) => {
    spec.installModes = ["AllNamespaces", "OwnNamespace", "SingleNamespace", "MultiNamespace"].map((type) => ({
      type,
      supported: modes.includes(type.replace(/Namespaces?/, "")),
    }));
    if (modes.includes("converts")) spec.webhookdefinitions = [CONVERSION];
  });
  return openSource(folder, { watchNamespaces });
}

async function said(from: string, to: string, watched?: string[], namespace?: string): Promise<string> {
  const { findings } = await checkOffline(await bundle(from, watched), await bundle(to, watched), { namespace });
  return findings
    .filter(({ rule }) => ["install-mode-assumed", "watch-scope-changed"].includes(rule))
    .map(({ severity, message }) => `${severity} ${message.match(/\w+Namespaces?/g)?.join(" ")}`)
    .join();
}

test.each([
  ["All Own", "All Own", ""],
  ["Own Single", "Own", ""],
  ["Single", "Single", "info SingleNamespace"],
  ["All Own Single", "Single", "info SingleNamespace"],
  ["Own", "All Own", "info OwnNamespace"],
  ["Multi", "All Multi", "info MultiNamespace"],
  ["Own", "All", "warning AllNamespaces OwnNamespace"],
  ["Own", "All Own converts", "warning AllNamespaces OwnNamespace"],
])("an offline check from %s to %s says %j", async (from, to, expected) => {
  expect(await said(from, to)).toBe(expected);
});

test("the stand-in is never the release's own namespace", async () => {
  expect(await said("Single", "Single", undefined, "watched")).toBe("info SingleNamespace");
});

test("the namespaces that the user names are not overruled", async () => {
  expect(await said("Single", "Single", ["shop"])).toBe("");
  await expect(said("Single", "Single", [""])).rejects.toThrow("does not support AllNamespaces");
});

test("a bundle that supports no mode is refused", async () => {
  await expect(said("All", "")).rejects.toThrow("supports no install mode");
});
