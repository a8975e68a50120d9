/** The manager under which pawl applies every object. */
export const FIELD_MANAGER = "pawl";

/** Pawl also writes as `pawl:NAMESPACE:NAME` to what it shares, and as `pawl-controller` and `pawl-migration`. */
export function isPawlsManager(manager: string): boolean {
  return /^pawl($|[:-])/.test(manager);
}
