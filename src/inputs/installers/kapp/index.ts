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
};
