import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { Client, credentials, type ServiceError, status } from "@grpc/grpc-js";
import { InputError, messageOf, PawlError } from "../../../../core/primitives/index.js";
import { LIMITS } from "../../../sources/limits.js";

/** Every field of the registry's messages is a string or a message, so their numbers are all the schema it takes. */
export class Message {
  readonly #fields = new Map<number, Uint8Array[]>();

  constructor(bytes: Uint8Array) {
    for (const reader = new BinaryReader(bytes); reader.pos < reader.len; ) {
      const [number, type] = reader.tag();
      if (type !== WireType.LengthDelimited) reader.skip(type, number);
      else if (this.#fields.has(number)) this.#fields.get(number)?.push(reader.bytes());
      else this.#fields.set(number, [reader.bytes()]);
    }
  }

  texts(number: number): string[] {
    return (this.#fields.get(number) ?? []).map((bytes) => Buffer.from(bytes).toString());
  }

  text(number: number): string {
    return this.texts(number).at(-1) ?? "";
  }

  messages(number: number): Message[] {
    return (this.#fields.get(number) ?? []).map((bytes) => new Message(bytes));
  }
}

/** The texts are the fields 1, 2, and so on. */
function encode(texts: readonly string[]): Buffer {
  const writer = new BinaryWriter();
  for (const [index, text] of texts.entries()) writer.tag(index + 1, WireType.LengthDelimited).string(text);
  return Buffer.from(writer.finish());
}

const CHANNEL_OPTIONS = {
  "grpc.max_receive_message_length": LIMITS.bytes,
  // Only the address that was given is asked: no proxy, and no DNS record of settings.
  "grpc.enable_http_proxy": 0,
  "grpc.service_config_disable_resolution": 1,
  // A shared connection would go on waiting out its back-off after the registry has come up.
  "grpc.use_local_subchannel_pool": 1,
};

export type Ask = (method: string, fields: readonly string[], use: (answer: Message) => void) => Promise<void>;

function failureOf(address: string, method: string, error: unknown): PawlError {
  if (error instanceof PawlError) return error;
  const { code, details = messageOf(error) } = error as Partial<ServiceError>;
  // This is how a registry says that it lacks something, which concerns that thing only.
  if (code === status.UNKNOWN || code === status.NOT_FOUND) return new InputError(`${address} answers: ${details}`);
  if (code === status.UNIMPLEMENTED) return new PawlError(`${address} is not an operator registry: it lacks ${method}`);
  const reason = details.includes("ECONNREFUSED") ? "connection refused" : details;
  return new PawlError(`cannot read the registry at ${address}: ${reason}`);
}

/** Holds a plaintext connection for as long as `work` takes. */
export async function withRegistry<T>(
  address: string,
  signal: AbortSignal | undefined,
  work: (ask: Ask) => Promise<T>,
): Promise<T> {
  if (!/^(?:[\w.-]+|\[[\da-f:]+\]):\d{1,5}$/i.test(address)) {
    throw new InputError(`"${address}" is not a registry's address; give HOST:PORT, such as localhost:50051`);
  }
  const client = new Client(`dns:${address}`, credentials.createInsecure(), CHANNEL_OPTIONS);
  // On the wire, a single answer is a stream of one.
  const ask: Ask = async (method, fields, use) => {
    signal?.throwIfAborted();
    const decode = (bytes: Buffer): Message => new Message(bytes);
    const deadline = Date.now() + LIMITS.downloadMs;
    const call = client.makeServerStreamRequest(`/api.Registry/${method}`, encode, decode, fields, { deadline });
    const cancel = (): void => call.cancel();
    signal?.addEventListener("abort", cancel);
    try {
      for await (const answer of call as AsyncIterable<Message>) use(answer);
    } catch (error) {
      call.on("error", () => {}).cancel();
      signal?.throwIfAborted();
      throw failureOf(address, method, error);
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  };
  try {
    return await work(ask);
  } finally {
    client.close();
  }
}
