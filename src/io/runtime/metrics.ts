export type Labels = Readonly<Record<string, string>>;

export interface Counter {
  add(labels?: Labels, amount?: number): void;
}

export interface Gauge {
  /** A function is asked at each scrape. */
  set(value: number | (() => number), labels?: Labels): void;
}

export interface Histogram {
  observe(value: number, labels?: Labels): void;
}

interface Family {
  type: "counter" | "gauge" | "histogram";
  help: string;
  /** By the text before the value, such as `name{a="b"}`. */
  samples: Map<string, number | (() => number)>;
}

const SECONDS = [0.005, 0.025, 0.1, 0.5, 1, 5, 30, 120];
const METRIC_NAME = /^[a-zA-Z_:][\w:]*$/;
const LABEL_NAME = /^[a-zA-Z_]\w*$/;

const escaped = (text: string): string => text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");
const numeral = (value: number): string =>
  String(value)
    .replace(/^Infinity/, "+Inf")
    .replace("-Infinity", "-Inf");

function seriesOf(name: string, labels: Labels = {}): string {
  const pairs = Object.entries(labels)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([label, value]) => {
      if (!LABEL_NAME.test(label)) throw new TypeError(`${JSON.stringify(label)} cannot name a label of ${name}`);
      return `${label}="${escaped(value).replaceAll('"', '\\"')}"`;
    });
  return pairs.length === 0 ? name : `${name}{${pairs.join(",")}}`;
}

function increase({ samples }: Family, series: string, amount: number): void {
  samples.set(series, Number(samples.get(series) ?? 0) + amount);
}

/** Metrics in Prometheus' text format. Asking for a name again gives the same metric. */
export class Metrics {
  readonly #families = new Map<string, Family>();

  counter(name: string, help: string): Counter {
    const family = this.#family(name, "counter", help);
    return { add: (labels, amount = 1) => increase(family, seriesOf(name, labels), amount) };
  }

  gauge(name: string, help: string): Gauge {
    const { samples } = this.#family(name, "gauge", help);
    return { set: (value, labels) => void samples.set(seriesOf(name, labels), value) };
  }

  histogram(name: string, help: string, bounds: readonly number[] = SECONDS): Histogram {
    const family = this.#family(name, "histogram", help);
    const buckets = [...new Set([...bounds, Infinity])].sort((a, b) => a - b);
    return {
      observe(value, labels) {
        for (const bound of buckets) {
          increase(family, seriesOf(`${name}_bucket`, { ...labels, le: numeral(bound) }), value <= bound ? 1 : 0);
        }
        increase(family, seriesOf(`${name}_sum`, labels), value);
        increase(family, seriesOf(`${name}_count`, labels), 1);
      },
    };
  }

  text(): string {
    return [...this.#families]
      .flatMap(([name, { type, help, samples }]) => [
        `# HELP ${name} ${escaped(help)}\n# TYPE ${name} ${type}\n`,
        ...[...samples].map(([series, value]) => `${series} ${numeral(typeof value === "number" ? value : value())}\n`),
      ])
      .join("");
  }

  #family(name: string, type: Family["type"], help: string): Family {
    if (!METRIC_NAME.test(name)) throw new TypeError(`${JSON.stringify(name)} cannot name a metric`);
    const family = this.#families.get(name) ?? { type, help, samples: new Map() };
    if (family.type !== type) throw new TypeError(`${name} is already a ${family.type}`);
    this.#families.set(name, family);
    return family;
  }
}
