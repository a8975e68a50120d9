// The least that a client without state can do: one request an object, and no check. `floor.mjs apply|delete FILE`
import { readFileSync } from "node:fs";
import { Agent, request } from "node:https";

const IN_FLIGHT = 24;
const [verb, file] = process.argv.slice(2);
const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG, "utf8"));
const { server, "certificate-authority-data": authority } = clusters[0].cluster;
const agent = new Agent({ keepAlive: true, ca: Buffer.from(authority, "base64") });

function send(object) {
  const { apiVersion, kind, metadata } = object;
  const root = `${server}/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
  const path = `${root}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ""}/${kind.toLowerCase()}s/${metadata.name}`;
  const authorization = `Bearer ${users[0].user.token}`;
  const [url, method, headers, body] =
    verb === "apply"
      ? [
          `${path}?fieldManager=floor`,
          "PATCH",
          { "content-type": "application/apply-patch+yaml" },
          JSON.stringify(object),
        ]
      : [path, "DELETE", {}, undefined];
  return new Promise((resolve, reject) => {
    const onAnswer = (answer) =>
      answer
        .resume()
        .on("end", () => (answer.statusCode < 300 ? resolve() : reject(new Error(`${answer.statusCode} for ${path}`))));
    request(url, { method, agent, headers: { authorization, ...headers } }, onAnswer)
      .on("error", reject)
      .end(body);
  });
}

const objects = JSON.parse(readFileSync(file, "utf8"));
const isNamespace = ({ kind }) => kind === "Namespace";
const stages = [objects.filter(isNamespace), objects.filter((object) => !isNamespace(object))];
for (const stage of verb === "apply" ? stages : stages.toReversed()) {
  const queue = stage.values();
  const work = async () => {
    for (const object of queue) await send(object);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, work));
}
agent.destroy();
