import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { delimiter, dirname, join } from "node:path";

export function findProgram(name: string, remedy: string): string {
  const paths = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));
  const found = paths.find((path) => fs.existsSync(path));
  if (!found) throw new Error(`${name} is not on PATH: ${remedy}`);
  return found;
}

function librariesOf(program: string): string[] {
  try {
    const output = execFileSync("ldd", [program], { encoding: "utf8", stdio: ["ignore", "pipe", "ignore"] });
    return output.match(/\/\S+(?= \(0x)/g) ?? [];
  } catch (error) {
    // That is ldd's answer for a static program.
    if ((error as { status?: number }).status === 1) return [];
    throw error;
  }
}

/** An image's files, gathered from this machine. Unless bare, it starts with busybox's commands and three users. */
export class RootFolder {
  readonly path: string;
  /** For an image that is given only arguments. */
  entrypoint = "";

  constructor(path: string, { isBare = false } = {}) {
    this.path = path;
    if (isBare) return;
    const busybox = findProgram("busybox", "install busybox-static");
    this.addProgram(busybox, "/bin/busybox");
    const commands = execFileSync(busybox, ["--list"], { encoding: "utf8" }).trim().split("\n");
    for (const name of commands.filter((command) => command !== "busybox")) this.link("busybox", `/bin/${name}`);
    const users = Object.entries({ root: 0, postgres: 999, nonroot: 65532 });
    const lines = (line: (name: string, id: number) => string) => users.map(([name, id]) => line(name, id)).join("");
    fs.writeFileSync(
      this.place("/etc/passwd"),
      lines((name, id) => `${name}:x:${id}:${id}::/tmp:/bin/sh\n`),
    );
    fs.writeFileSync(
      this.place("/etc/group"),
      lines((name, id) => `${name}:x:${id}:\n`),
    );
    fs.mkdirSync(this.place("/tmp"));
    fs.chmodSync(this.place("/tmp"), 0o1777);
  }

  /** Where a path of the image is on this machine. Its folder exists afterwards. */
  place(inImage: string): string {
    const path = join(this.path, inImage);
    fs.mkdirSync(dirname(path), { recursive: true });
    return path;
  }

  copy(source: string, inImage = source): void {
    fs.cpSync(source, this.place(inImage), { recursive: true, dereference: true });
  }

  link(target: string, inImage: string): void {
    fs.symlinkSync(target, this.place(inImage));
  }

  /** With the shared libraries that it needs. */
  addProgram(source: string, inImage = source): void {
    this.copy(source, inImage);
    for (const library of librariesOf(source)) {
      if (!fs.existsSync(this.place(library))) this.copy(library);
    }
  }
}
