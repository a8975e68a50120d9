import type { Image } from "../../../io/oci/image.js";

/** The folder in which an image holds a chart, if it holds one. */
export async function chartFolderIn(image: Image): Promise<string | undefined> {
  const marker = (await image.list(["/"])).find((path) => /^\/[^/]+\/Chart\.yaml$/.test(path));
  return marker?.slice(0, -"/Chart.yaml".length);
}
