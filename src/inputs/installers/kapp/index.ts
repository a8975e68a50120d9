import { CONFIG_MAP } from "../../../core/k8s/kinds.js";
import { stringAt } from "../../../core/primitives/json.js";
import type { Installer } from "../installer.js";

export const kapp: Installer = {
  tool: "kapp",
  title: "kapp",
  noun: "the kapp app with the label",
  recognize({ metadata }) {
    const name = metadata.labels?.["kapp.k14s.io/app"];
    return name ? { name } : undefined;
  },
  prunes: true,
  async findInstalled({ list }) {
    const labels = { matchExpressions: [{ key: "kapp.k14s.io/is-app", operator: "Exists" }] };
    return (await list(CONFIG_MAP, { labels })).map((record) => {
      const { name, namespace = "" } = record.metadata;
      const label = /"labelValue":\s*"([^"]*)"/.exec(stringAt(record, "data", "spec") ?? "")?.[1];
      return { name: name.replace(/\.apps\.k14s\.io$/, ""), namespace, installer: { tool: "kapp", name: label } };
    });
  },
};
