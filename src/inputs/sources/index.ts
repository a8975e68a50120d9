import { bundle } from "./bundle/index.js";
import { helm } from "./helm/index.js";
import { kustomize } from "./kustomize/index.js";
import { payload } from "./payload/index.js";
import { plain } from "./plain/index.js";
import type { SourceType } from "./source-type.js";

/** The first that recognises an input opens it. Plain manifests take any files, and so stay last. */
export const SOURCES: readonly SourceType[] = [bundle, payload, helm, kustomize, plain];
