// The build of an image replaces `process.env.VERSION` with the image's version.
import { runOperator } from "pawl/operator";
import { operator as first } from "./v1.js";
import { operator as second } from "./v2.js";

await runOperator(process.env.VERSION === "1.0.0" ? first : second);
