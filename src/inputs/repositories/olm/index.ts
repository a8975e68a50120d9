export type { CatalogProblem, Edge } from "../../../core/release/reports/catalog-report.js";
export type {
  Api,
  Catalog,
  CatalogBundle,
  CatalogOptions,
  CatalogPackage,
  Channel,
  ChannelEntry,
  Operator,
  Property,
  Requirement,
} from "./catalog.js";
export { SqliteCatalogError } from "./catalog.js";
export { type ContentOptions, type LoadedBundle, loadBundle } from "./content.js";
export { edgesOf, headOf, type Installed, successorOf, successorsOf } from "./graph.js";
export { channelIn, deprecationsOf, packageIn, pinnedIn, soundChannelIn } from "./lookup.js";
export { type CatalogLocation, currentDigest, type OpenOptions, openCatalog } from "./open.js";
export { operatorOfCsv } from "./properties.js";
export { compareVersions, parseRange } from "./range.js";
export type { Offer, RankedCatalog } from "./resolver/offers.js";
export { describeRequirement } from "./resolver/requirement.js";
export {
  type Dependency,
  type Resolution,
  type ResolveContext,
  type ResolveRequest,
  resolve,
  resolveAmong,
} from "./resolver/resolve.js";
export { findRoute, type Hop, NoRouteError, type Route } from "./route.js";
