import { expect, test } from "vitest";
import { readLogin, withTokens } from "../../../src/io/kube/oidc-storage.js";
import { scratch } from "./fixtures.js";

const block = (...fields: string[]) =>
  `# mine\nusers:\n- name: ann\n  user:\n    auth-provider:\n      config:\n${fields.map((field) => `        ${field}\n`).join("")}`;
const flow = (fields: string) => `{"users": [{"name": "ann", "user": {"auth-provider": {"config": {${fields}}}}}]}`;
const [ID, REFRESH] = ['id-token: "new.id"', 'refresh-token: "$&new"'];

test.for([
  [block("id-token: a.b", "refresh-token: r+/= # why", "x: yes"), block(ID, `${REFRESH} # why`, "x: yes")],
  [block("id-token: >-", "  a.b", "refresh-token: 'r'"), block(ID, REFRESH)],
  [block('id-token: ""', "refresh-token: r"), block(ID, REFRESH)],
  [block("refresh-token: r", "x: y"), block(REFRESH, ID, "x: y")],
  [flow('"id-token":"a.b","refresh-token":"r"'), flow('"id-token":"new.id","refresh-token":"$&new"')],
  [flow('"refresh-token": "r"'), flow('"refresh-token": "$&new", "id-token": "new.id"')],
  [block("x: &token r", "refresh-token: *token"), undefined],
])("new tokens change nothing else in %j", async ([config, expected]) => {
  const stored = await readLogin(scratch({ config: config! })("config"), "ann");
  expect(withTokens(stored, "ann", { "id-token": "new.id", "refresh-token": "$&new" })).toBe(expected);
});

test("another user's tokens stay, even if they are equal", async () => {
  const other = block('id-token: ""', "refresh-token: r").replace(/^.*?- name: ann/s, "- name: bob");
  const config = block('id-token: ""', "refresh-token: r") + other;
  const stored = await readLogin(scratch({ config })("config"), "ann");
  expect(withTokens(stored, "ann", { "id-token": "new.id", "refresh-token": "$&new" })).toBe(
    block(ID, REFRESH) + other,
  );
});
