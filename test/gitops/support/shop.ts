import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { TestRegistry } from "../../support/registry.js";

export const LOGIN = { username: "ann", password: "correct-horse" };

export type Files = Record<string, string | object | object[] | null>;

/** Objects become YAML documents, and `null` deletes. */
export function writeFiles(folder: string, files: Files): string {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    fs.mkdirSync(dirname(path), { recursive: true });
    const text =
      typeof content === "string"
        ? content
        : [content]
            .flat()
            .map((each) => JSON.stringify(each, null, 1))
            .join("\n---\n");
    if (content === null) fs.rmSync(path, { recursive: true });
    else fs.writeFileSync(path, text);
  }
  return folder;
}

const deployment = (labels: string) => `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: { helm.sh/chart: "{{ .Chart.Name }}-{{ .Chart.Version }}" }
spec:
  replicas: {{ .Values.replicas }}
  selector: { matchLabels: { ${labels} } }
  template:
    metadata: { labels: { ${labels} } }
    spec:
      containers:
        - { name: main, image: "example.test/ledger:{{ .Chart.Version }}", args: ["--mode={{ .Values.mode }}"] }
`;

const CLAIM = `{{ if .Values.storage }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: "{{ .Release.Name }}-data" }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
{{ end }}`;

/** The chart `ledger`. From version 2 on its selector differs, unless `keepSelector` is set. */
export function ledger(version: string, metadata: object = {}, more: Files = {}): Files {
  const labels = `app: "{{ .Release.Name }}"${version >= "2" ? "{{ if not .Values.keepSelector }}, tier: main{{ end }}" : ""}`;
  return {
    "Chart.yaml": { apiVersion: "v2", name: "ledger", version, home: "https://ledger.example.test", ...metadata },
    "values.yaml": { replicas: 1, mode: "plain", storage: false },
    "templates/deployment.yaml": deployment(labels),
    "templates/claim.yaml": CLAIM,
    ...more,
  };
}

export const VERSIONS = ["1.0.0", "1.1.0", "1.4.0", "2.0.0", "3.0.0-rc.1"];

/** Chart repositories and a registry on loopback. Under `/private/`, a repository needs the login. */
export class Shop {
  readonly folder = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "pawl-shop-")));
  readonly requests: { path: string; status: number; authorization?: string }[] = [];
  registry!: TestRegistry;
  base = "";
  readonly #server = createServer(({ url = "", headers }, response) => {
    const file = join(this.folder, "served", decodeURIComponent(url.replace(/^\/private/, "")));
    const bytes = fs.existsSync(file) && !url.endsWith("/") ? fs.readFileSync(file) : undefined;
    const etag = `"${createHash("sha1")
      .update(bytes ?? "")
      .digest("hex")}"`;
    const isRefused =
      url.startsWith("/private/") && headers.authorization !== `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`;
    const status = isRefused ? 401 : !bytes ? 404 : headers["if-none-match"] === etag ? 304 : 200;
    this.requests.push({ path: url, status, authorization: headers.authorization });
    response.writeHead(status, { etag }).end(status === 200 ? bytes : undefined);
  });

  /** The repository `main` and the registry's `charts` have every version of `ledger`. */
  static async open(): Promise<Shop> {
    const shop = new Shop();
    await once(shop.#server.listen(0, "127.0.0.1"), "listening");
    shop.base = `http://127.0.0.1:${(shop.#server.address() as AddressInfo).port}`;
    shop.registry = await TestRegistry.start();
    shop.publish(
      "main",
      VERSIONS.map((version) => ledger(version)),
    );
    for (const version of VERSIONS)
      await shop.registry.push(`charts/ledger:${version}`, {
        layers: [fs.readFileSync(shop.archive("main", `ledger-${version}`))],
      });
    return shop;
  }

  get url(): string {
    return `${this.base}/main`;
  }

  get oci(): string {
    return `oci://${this.registry.host}/charts`;
  }

  newFolder(): string {
    return fs.mkdtempSync(join(this.folder, "folder-"));
  }

  archive(repository: string, name: string): string {
    return join(this.folder, "served", repository, `${name}.tgz`);
  }

  /** Gives the repository's address. */
  publish(repository: string, charts: Files[]): string {
    const served = join(this.folder, "served", repository);
    execFileSync("helm", [
      "package",
      ...charts.map((files) => writeFiles(this.newFolder(), files)),
      "--destination",
      served,
    ]);
    execFileSync("helm", ["repo", "index", served]);
    return `${this.base}/${repository}`;
  }

  /** The variables of a user who has added these repositories to Helm. */
  envWith(...urls: string[]): Record<string, string> {
    const repositories = urls.map((url, index) => ({ name: `repository-${index}`, url }));
    const home = writeFiles(this.newFolder(), { "repositories.yaml": { repositories } });
    return {
      ...process.env,
      HELM_REPOSITORY_CONFIG: join(home, "repositories.yaml"),
      PAWL_CACHE_DIR: join(home, "cache"),
    };
  }

  async close(): Promise<void> {
    this.#server.close();
    await this.registry.stop();
    fs.rmSync(this.folder, { recursive: true });
  }
}

export function under(folder: string, files: Files): Files {
  return Object.fromEntries(Object.entries(files).map(([name, content]) => [`${folder}/${name}`, content]));
}
