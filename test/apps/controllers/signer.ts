import * as openpgp from "openpgp";

export const claimFor = (digest: string) => ({
  critical: {
    type: "atomic container signature",
    image: { "docker-manifest-digest": digest },
    identity: { "docker-reference": "registry.test/os" },
  },
  optional: { creator: "test" },
});

export class Signer {
  readonly publicKey: string;
  readonly #key: openpgp.PrivateKey;

  private constructor(key: openpgp.PrivateKey) {
    this.publicKey = key.toPublic().armor();
    this.#key = key;
  }

  static async make(): Promise<Signer> {
    return new Signer((await openpgp.generateKey({ userIDs: [{ name: "Releases" }], format: "object" })).privateKey);
  }

  async sign(claim: object): Promise<Uint8Array> {
    const message = await openpgp.createMessage({ binary: Buffer.from(JSON.stringify(claim)) });
    return openpgp.sign({ message, signingKeys: this.#key, format: "binary" });
  }
}
