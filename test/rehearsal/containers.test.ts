import { execFileSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, inject, onTestFinished, test, vi } from "vitest";
import { Container, type ContainerSpec } from "../../src/io/containers/container.js";
import { API_ADDRESS, API_PORT, PodNetwork } from "../../src/io/containers/pod-network.js";
import { requireLinux } from "../../src/io/containers/runner.js";
import { tryConfinement } from "../../src/io/containers/runtime.js";
import { IMAGE_ROOT, newFolder } from "./support/rehearse.js";

const runner = inject("runner");
/** One stands for the API server, and the other for anything else on the machine. */
const [api, other] = ["api", "other"].map((name) => createServer((socket) => socket.end(name)));
const portOf = (server: any): number => server.address().port;
let network: PodNetwork;

beforeAll(async () => {
  for (const server of [api!, other!]) await once(server.listen(0, "127.0.0.1"), "listening");
  network = await PodNetwork.open(runner, [API_PORT], portOf(api));
});

afterAll(() => {
  for (const each of [network, api!, other!]) each.close();
});

function specWith(change: (volume: string) => Partial<ContainerSpec> = () => ({})): ContainerSpec & { volume: string } {
  const directory = newFolder();
  const [mountPoint, volume] = [join(directory, "root"), join(directory, "volume")];
  for (const path of [mountPoint, volume]) fs.mkdirSync(path);
  return {
    root: IMAGE_ROOT,
    directory,
    mountPoint,
    volume,
    mounts: [{ source: volume, subPath: "", target: "/data", readOnly: false }],
    readOnlyRoot: false,
    hostname: "pod",
    uid: 0,
    gid: 0,
    workingDirectory: "/",
    env: new Map([["PATH", "/bin"]]),
    ...change(volume),
  };
}

async function shell(script: string, spec: ContainerSpec = specWith()): Promise<string> {
  let output = "";
  await Container.start(runner, network, spec, ["sh", "-c", script], (text) => (output += text)).ended;
  return output.trim();
}

test("a container reaches the API server, and nothing else on the network", async () => {
  expect(await shell(`sleep 1 | nc ${API_ADDRESS} ${API_PORT}`)).toBe("api");
  for (const port of [portOf(api), portOf(other)]) expect(await shell(`nc 127.0.0.1 ${port}`)).toContain("refused");
  expect(await shell("tail -n +3 /proc/net/dev | cut -d: -f1; tail -n +2 /proc/net/route")).toBe("lo");
});

test("it sees none of the machine's files, variables, processes or descriptors, and has no capability", async () => {
  const file = join(newFolder(), "kubeconfig");
  fs.writeFileSync(file, "private");
  vi.stubEnv("KUBECONFIG", file);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await shell(`cat ${file} /proc/1/root/${file}`)).not.toContain("private");
  expect(await shell("(env; xargs -0 -n1 < /proc/1/environ) | cut -d= -f1 | sort -u | xargs")).toBe("PATH PWD SHLVL");
  expect(Number(await shell("ls -d /proc/[0-9]* | wc -l"))).toBeLessThan(6);
  expect(await shell("ls -l /proc/self/fd/ /proc/1/fd/ 2>&1 | grep ' -> /' | grep -v '/proc/\\|/dev/null'")).toBe("");
  expect(await shell("grep CapEff /proc/self/status")).toMatch(/\s0+$/);
});

test("what it writes outside its volumes stays out of the image", async () => {
  const spec = specWith();
  expect(await shell("echo a > /new; echo b > /data/kept; cat /new", spec)).toBe("a");
  expect([fs.existsSync(join(IMAGE_ROOT, "new")), fs.readdirSync(spec.volume)]).toEqual([false, ["kept"]]);
  expect(await shell("echo a > /new", { ...spec, readOnlyRoot: true })).toContain("Read-only file system");
});

test("a link in a volume leads neither a subPath nor a mount point out of it", async () => {
  const outside = newFolder();
  const spec = specWith();
  const [mount] = spec.mounts;
  fs.symlinkSync(outside, join(spec.volume, "link"));
  fs.symlinkSync(`/oldroot${outside}`, join(spec.volume, "staged"));
  for (const subPath of ["link", "link/below", "../volume"])
    await expect(shell("true", { ...spec, mounts: [{ ...mount!, subPath }] })).rejects.toThrow(
      /is a link|leaves its volume/,
    );
  await shell("true", { ...spec, mounts: [mount!, { ...mount!, target: "/data/staged/made" }] });
  expect(fs.readdirSync(outside)).toEqual([]);
  expect(await shell("touch /data/a; ls /data", { ...spec, mounts: [{ ...mount!, subPath: "plain/below" }] })).toBe(
    "a",
  );
});

test("a variable is on no command line, and cannot add an option", async () => {
  const env = new Map([
    ["PATH", "/bin"],
    ["PASSWORD", "not-for-other-users"],
  ]);
  const container = Container.start(
    runner,
    network,
    specWith(() => ({ env })),
    ["sh", "-c", "touch /ready; sleep 100"],
    () => {},
  );
  await vi.waitFor(async () => expect(await (await container.exec(["test", "-f", "/ready"])).ended).toBe(0), 20_000);
  expect(execFileSync("ps", ["-eww", "-o", "args"], { encoding: "utf8" })).not.toContain("not-for-other-users");
  await container.stop(5000);
  expect(await container.ended).toBe(143);
  await expect(
    shell(
      "true",
      specWith(() => ({ env: new Map([["A", "b\0--share-net"]]) })),
    ),
  ).rejects.toThrow("NUL");
});

test("where containers cannot be confined, it says what to do", async () => {
  const bwrap = join(newFolder(), "bwrap");
  fs.writeFileSync(bwrap, "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n", {
    mode: 0o755,
  });
  await expect(tryConfinement({ ...runner, bwrap })).rejects.toThrow(
    /Permission denied[^]*AppArmor[^]*never runs an operator unconfined/,
  );
  expect(() => requireLinux("darwin")).toThrow(/needs Linux.*virtual machine/);
  await tryConfinement(runner);
});
