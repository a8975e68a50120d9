import { expect, test } from "vitest";
import * as engine from "../../src/engine/index.js";
import * as operator from "../../src/io/runtime/index.js";

// Users' programs import these names. One may be added to the snapshot, and none may leave it.
test.each([
  ["pawl", engine],
  ["pawl/operator", operator],
])("%s exports what it has released", (_, exported) => {
  expect(Object.keys(exported).sort()).toMatchSnapshot();
});
