import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, it } from "vitest";
import { decompressZstd } from "../../../src/io/oci/zstd.js";
import { tarOf } from "../../support/registry.js";
import { registryOf, textsOf } from "./setting.js";

const TEXT = "kilns and glazes, ".repeat(200);
/** `zstd -19` of that text, with a checksum. */
const COMPRESSED = Buffer.from("KLUv/QRo1QAAkGtpbG5zIGFuZCBnbGF6ZXMsIAEA9lv+DAPSDgzK", "base64");

const hex = (text: string) => Buffer.from(text, "hex");
const SKIPPABLE = hex("502a4d1803000000616263");

/** A frame of one block that is stored as it is. */
function stored(data: Uint8Array, window = "58") {
  const header = Buffer.alloc(3);
  header.writeUIntLE((data.length << 3) | 1, 0, 3);
  return Buffer.concat([hex(`28b52ffd00${window}`), header, data]);
}

async function unpacked(bytes: Buffer, chunkSize = bytes.length) {
  const chunks = Array.from({ length: Math.ceil(bytes.length / chunkSize) }, (_, index) =>
    bytes.subarray(index * chunkSize, (index + 1) * chunkSize),
  );
  return (await buffer(decompressZstd(Readable.from(chunks)))).toString();
}

it.each([1, 7, 1000])("reads every frame, from chunks of %i bytes", async (chunkSize) => {
  const repeated = hex("28b52ffd00582b00007a");
  const frames = [COMPRESSED, SKIPPABLE, stored(Buffer.from("-")), stored(hex("")), repeated, COMPRESSED, SKIPPABLE];
  expect(await unpacked(Buffer.concat(frames), chunkSize)).toBe(`${TEXT}-zzzzz${TEXT}`);
});

it.each([
  ["is cut short", COMPRESSED.subarray(0, -6)],
  ["is followed by something else", Buffer.concat([COMPRESSED, Buffer.from("text")])],
  ["window is larger than the limit", stored(hex("00"), "a0")],
  ["needs a dictionary", hex("28b52ffd015807010000")],
])("refuses data that %s", async (message, bytes) => {
  await expect(unpacked(bytes)).rejects.toThrow(message);
});

it("reads a layer of one frame, and one of many as in zstd:chunked", async () => {
  const [whole, chunked] = [await tarOf({ a: "1" }), await tarOf({ b: "2", c: "3" })];
  const frames = [chunked.subarray(0, 512), chunked.subarray(512, 513), chunked.subarray(513)].map((part) =>
    stored(part),
  );
  const layers = [stored(whole), Buffer.concat([SKIPPABLE, ...frames, SKIPPABLE])];
  const { image } = await (await registryOf()).push("app:1", { layers });
  expect(await textsOf(image)).toEqual({ "/a": "1", "/b": "2", "/c": "3" });
});
