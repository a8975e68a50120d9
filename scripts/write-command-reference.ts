import { writeFileSync } from "node:fs";
import { commandReference, REFERENCE_FILE } from "./command-reference.js";

writeFileSync(REFERENCE_FILE, commandReference());
