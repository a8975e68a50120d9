import { Installers } from "../../core/release/ownership/installer.js";
import { argoCd } from "./argo-cd/index.js";
import { flux } from "./flux/index.js";
import { helm } from "./helm/index.js";
import { helmfile } from "./helmfile/index.js";
import type { Installer } from "./installer.js";
import { kapp } from "./kapp/index.js";
import { kubectl } from "./kubectl/index.js";
import { olm } from "./olm/index.js";
import { olmV1 } from "./olm-v1/index.js";
import { pawl } from "./pawl/index.js";

/** A tool comes before those that it works through: Flux and OLM v1 leave Helm's marks, and Argo CD kubectl's. */
export const INSTALLERS = new Installers<Installer>([pawl, olmV1, olm, flux, argoCd, helm, helmfile, kapp, kubectl]);
