import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { onTestFinished } from "vitest";

export type Fields = Record<number, string | Buffer | (string | Buffer)[] | undefined>;

export function message(fields: Fields): Buffer {
  const writer = new BinaryWriter();
  for (const [number, values] of Object.entries(fields)) {
    for (const value of [values ?? []].flat())
      writer.tag(Number(number), WireType.LengthDelimited).bytes(Buffer.from(value));
  }
  return Buffer.from(writer.finish());
}

/** A gRPC server for the length of a test. */
export async function serve(
  handlers: Record<string, (call: any, answer: any) => void>,
  host = "127.0.0.1",
  wanted = 0,
) {
  const server = new Server();
  const same = (bytes: Buffer) => bytes;
  for (const [method, handler] of Object.entries(handlers)) {
    server.register(
      `/api.Registry/${method}`,
      handler,
      same,
      same,
      method.startsWith("List") ? "serverStream" : "unary",
    );
  }
  onTestFinished(() => server.forceShutdown());
  const port = await new Promise((done) =>
    server.bindAsync(`${host}:${wanted}`, ServerCredentials.createInsecure(), (_, bound) => done(bound)),
  );
  return { server, location: `grpc://${host}:${String(port)}` };
}
