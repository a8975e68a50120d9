import { removalOf } from "../../../core/checks/api-history.js";
import { InputError } from "../../../core/primitives/index.js";
import type { Finding, NotChecked } from "../../../core/release/finding.js";
import { withoutRepair } from "../../../core/release/finding.js";
import type { Candidate, ScannedInstallation } from "../../../core/release/reports/scan-report.js";
import type { Installed } from "../../../inputs/installers/installer.js";
import type { PackageVersion } from "../../../inputs/repositories/repository.js";
import type { Reader } from "../../../io/kube/reading.js";
import type { Checked, CommonOptions } from "../check.js";
import { examineWith } from "../check-cluster.js";

/** So many of the newest versions are tried in turn. Below them the search halves the rest. */
const TRIED_IN_TURN = 8;

/** The first index that passes, on the assumption that all after it do too. `count` if none does. */
async function bisect(from: number, count: number, passes: (index: number) => Promise<boolean>): Promise<number> {
  let [low, high] = [from, count];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (await passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** That another tool owns the objects is what a scan starts from. */
const isOfInterest = ({ rule, severity }: Finding): boolean => rule !== "owned-elsewhere" || severity !== "info";

/** The newer versions of one installation, which are checked only as far as the answers need. */
export class Candidates {
  readonly notChecked: NotChecked[] = [];
  readonly #reader: Reader;
  readonly #installed: Installed;
  readonly #versions: readonly PackageVersion[];
  readonly #options: CommonOptions;

  /** `versions` has the newest first. */
  constructor(reader: Reader, installed: Installed, versions: readonly PackageVersion[], options: CommonOptions) {
    this.#reader = reader;
    this.#installed = installed;
    this.#versions = versions;
    this.#options = options;
  }

  /** It rejects if the newest version cannot be fetched. */
  async choose(): Promise<Pick<ScannedInstallation, "newest" | "safest">> {
    const [latest, ...older] = this.#versions;
    if (!latest) return {};
    const { report } = await this.#examine(latest, this.#options);
    this.notChecked.push(...report.notChecked);
    const newest = { version: latest.version, verdict: report.verdict, findings: report.findings };
    return { newest, safest: newest.verdict === "block" ? await this.#findSafest(older) : newest };
  }

  /** The oldest version that, installed now, has none of the APIs that `kubeVersion` lacks. */
  async findCure(kubeVersion: string): Promise<string | undefined> {
    const oldestFirst = this.#versions.toReversed();
    const cures = async (index: number): Promise<boolean> => {
      const checked = await this.#attempt(oldestFirst[index], { ...this.#options, kubeVersion: undefined });
      return checked?.upgrade?.release.manifests.every(({ object }) => !removalOf(object, { kubeVersion })) ?? false;
    };
    return oldestFirst[await bisect(0, oldestFirst.length, cures)]?.version;
  }

  async #findSafest(older: readonly PackageVersion[]): Promise<Candidate | undefined> {
    let safest: Candidate | undefined;
    const passes = async (index: number): Promise<boolean> => {
      const { version = "" } = older[index] ?? {};
      const { report } = (await this.#attempt(older[index], this.#options)) ?? {};
      if (!report || report.verdict === "block") return false;
      safest = { version, verdict: report.verdict, findings: report.findings };
      return true;
    };
    for (let index = 0; index < Math.min(older.length, TRIED_IN_TURN); index++) if (await passes(index)) return safest;
    await bisect(TRIED_IN_TURN, older.length, passes);
    if (older.length > TRIED_IN_TURN)
      this.notChecked.push({
        what: `most of the ${older.length + 1} newer versions`,
        why: "one between two that are blocked is taken to be blocked too",
      });
    return safest;
  }

  async #examine(version: PackageVersion, options: CommonOptions): Promise<Checked> {
    const { installer, release = this.#installed } = this.#installed;
    const id = { name: release.name, namespace: release.namespace };
    const named = { ...options, release: id.name, namespace: id.namespace };
    const checked = await examineWith(this.#reader, await version.open(), named, {
      installation: { ...id, installer },
    });
    const { findings } = checked.report;
    return {
      ...checked,
      report: {
        ...checked.report,
        findings: installer.tool === "pawl" ? findings : findings.filter(isOfInterest).map(withoutRepair),
      },
    };
  }

  /** An older version that cannot be fetched only drops out. */
  async #attempt(version: PackageVersion | undefined, options: CommonOptions): Promise<Checked | undefined> {
    try {
      return version && (await this.#examine(version, options));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.notChecked.push({ what: `version ${version?.version}`, why: error.message });
      return undefined;
    }
  }
}
