// Runs `pawl check --base` for action.yml, and keeps its report in one comment on the pull request.
import { spawnSync } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const PAWL = fileURLToPath(new URL("../dist/cli/pawl.js", import.meta.url));
const PAGE_SIZE = 100;

// The programs that read the pull request's files do not get the token.
const { INPUT_TOKEN: token, ...env } = process.env;
const [path, base] = [env.INPUT_PATH || ".", env.INPUT_BASE];
/** A repository may check several folders, each with a comment of its own. */
const marker = `<!-- pawl check ${encodeURIComponent(path).replaceAll("-", "%2D")} -->`;

function run(program, args) {
  return spawnSync(program, args, { env, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"], maxBuffer: Infinity });
}

/** A checkout is shallow by default. */
function fetchBase() {
  if (run("git", ["rev-parse", "--verify", "--quiet", "--end-of-options", `${base}^{commit}`]).status === 0)
    return base;
  if (run("git", ["fetch", "--quiet", "--no-tags", "--depth=1", "--", "origin", base]).status !== 0) return base;
  return run("git", ["rev-parse", "FETCH_HEAD"]).stdout.trim();
}

async function request(method, route, body) {
  const response = await fetch(`${env.GITHUB_API_URL}${route}`, {
    method,
    headers: {
      authorization: `Bearer ${token}`,
      accept: "application/vnd.github+json",
      "content-type": "application/json",
    },
    ...(body && { body: JSON.stringify(body) }),
  });
  if (!response.ok) throw new Error(`GitHub answered ${response.status} to ${method} ${route}`);
  return response.json();
}

/** Anyone can write the marker, so the author counts too. A workflow's own token has no user. */
async function findComment(route) {
  const self = await request("GET", "/user").catch(() => undefined);
  const isOwn = ({ user, body }) =>
    body?.startsWith(marker) && (self ? user?.login === self.login : user?.type === "Bot");
  for (let page = 1; ; page++) {
    const comments = await request("GET", `${route}?per_page=${PAGE_SIZE}&page=${page}`);
    if (comments.some(isOwn) || comments.length < PAGE_SIZE) return comments.find(isOwn);
  }
}

async function writeComment(report) {
  const number = JSON.parse(readFileSync(env.GITHUB_EVENT_PATH, "utf8")).pull_request?.number;
  if (!number) return;
  const issues = `/repos/${env.GITHUB_REPOSITORY}/issues`;
  const [earlier, body] = [await findComment(`${issues}/${number}/comments`), `${marker}\n${report}`];
  await (earlier
    ? request("PATCH", `${issues}/comments/${earlier.id}`, { body })
    : request("POST", `${issues}/${number}/comments`, { body }));
}

if (!base) {
  console.error("This is no pull request, so the action needs the input base.");
  process.exit(2);
}
const flags = { "fail-on": env.INPUT_FAIL_ON, "kube-version": env.INPUT_KUBE_VERSION, config: env.INPUT_CONFIG };
const given = Object.entries(flags).flatMap(([flag, value]) => (value ? `--${flag}=${value}` : []));
const { status, stdout } = run(process.execPath, [
  PAWL,
  "check",
  `--base=${fetchBase()}`,
  "--output=markdown",
  ...given,
  "--",
  path,
]);
// An earlier push's verdict must not stand for this one.
const report = stdout || "## Not checked: pawl failed. The job's log says why.\n";
if (env.GITHUB_STEP_SUMMARY) appendFileSync(env.GITHUB_STEP_SUMMARY, report);
console.log(report.split("\n")[0]);
// A fork's pull request gets a token that cannot write.
if (token)
  await writeComment(report).catch(({ message }) =>
    console.log(`::warning::The report is only in the job's summary: ${message}`),
  );
process.exitCode = status ?? 1;
