// The build of an image replaces `process.env.VERSION` with the image's version.
import { runOperator } from "pawl/operator";
import { operatorOf } from "./operator.js";

await runOperator(operatorOf(process.env.VERSION === "1.0.0" ? "1.0.0" : "2.0.0"));
