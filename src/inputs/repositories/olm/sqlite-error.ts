import { InputError } from "../../../core/primitives/errors.js";

/** The image holds a database that only its own server reads. */
export class SqliteCatalogError extends InputError {
  readonly image: string;
  readonly digest: string;

  constructor(image: string, digest: string) {
    super(`${image} is an SQLite catalog; run it and give grpc://HOST:50051, or convert it with opm migrate`);
    this.image = image;
    this.digest = digest;
  }
}
