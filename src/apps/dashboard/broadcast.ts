import type { ServerResponse } from "node:http";

/** How long a change waits for others to share its message. */
const DELAY_MS = 100;

/** Sends one value to every open page as server-sent events, whenever it has changed. */
export class Broadcast {
  readonly #current: () => string;
  /** With what each was last sent. */
  readonly #pages = new Map<ServerResponse, string>();
  #timer: NodeJS.Timeout | undefined;

  /** `current` gives one line. */
  constructor(current: () => string) {
    this.#current = current;
  }

  get isWatched(): boolean {
    return this.#pages.size > 0;
  }

  add(page: ServerResponse): void {
    this.#pages.set(page, "");
    page.on("close", () => this.#pages.delete(page)).on("drain", () => this.changed());
    this.#send();
  }

  changed(): void {
    if (this.isWatched) this.#timer ??= setTimeout(() => this.#send(), DELAY_MS).unref();
  }

  /** Tells each page that has the newest value that it still holds. */
  confirm(): void {
    const value = this.#send();
    for (const [page, last] of this.#pages) if (last === value) page.write("event: confirmed\ndata:\n\n");
  }

  #send(): string {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const value = this.#current();
    for (const [page, last] of this.#pages) {
      // A page that does not read gets the newest value once it does, and no backlog.
      if (last === value || page.writableNeedDrain) continue;
      this.#pages.set(page, value);
      page.write(`data: ${value}\n\n`);
    }
    return value;
  }
}
