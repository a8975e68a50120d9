import type { ImageAvailability } from "../k8s/image.js";
import type { KubeObject, Ref, TypeRef } from "../k8s/object.js";
import type { Grant, ServiceAccountRef } from "../k8s/rbac.js";
import type { JsonObject } from "../primitives/json.js";
import type { OperatorNeeds } from "./need.js";
import type { Release } from "./release.js";

/** A question that got no answer. What it asked about may or may not exist. */
export class Unanswered {
  readonly why: string;

  constructor(why: string) {
    this.why = why;
  }
}

export interface LookupOptions {
  metadataOnly?: boolean;
}

/** The caller's PolicyRules. They are not `complete` where an authorizer besides RBAC may allow more. */
export interface CallerRules {
  rules: JsonObject[];
  complete: boolean;
}

/** The cluster beyond a release's own objects. Nothing is fetched until a rule asks, and nothing twice. */
export interface Surroundings {
  /** Undefined if it is absent, or its kind is not served. */
  get(ref: Ref, options?: LookupOptions): Promise<KubeObject | undefined | Unanswered>;
  list(
    collection: TypeRef & { namespace?: string },
    options?: LookupOptions & { fieldSelector?: string },
  ): Promise<KubeObject[] | Unanswered>;
  /** Without a namespace, the rules that hold cluster-wide. */
  callerRules(namespace?: string): Promise<CallerRules | Unanswered>;
  callerMay(grant: Grant): Promise<boolean | Unanswered>;
  accountMay(account: ServiceAccountRef, grant: Grant): Promise<boolean | Unanswered>;
  /** The server's words if it refuses to create the object in a dry run. */
  objectionTo(object: KubeObject): Promise<string | undefined>;
}

/** What the user has given pawl to learn about the operator's code. */
export interface Evidence {
  /** The upstream release of the new version. */
  reference?: Release;
  /** Undefined for an image that is no Ansible or Helm operator. Absent if no image may be read. */
  needsOf?: (image: string) => Promise<OperatorNeeds | undefined | Unanswered>;
  /** Absent unless registries may be asked. */
  availabilityOf?: (image: string) => Promise<ImageAvailability>;
}
