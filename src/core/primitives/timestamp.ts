/** As Kubernetes writes times: to the second. */
export function timestampOf(time: Date | number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, "Z");
}
