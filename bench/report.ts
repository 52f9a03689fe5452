import { existsSync } from "node:fs";
import { readFile, rename, writeFile } from "node:fs/promises";
import type { Sample } from "./tools.ts";

interface Entry {
  /** The part of the benchmark that took the sample. */
  readonly part: string;
  readonly key: string;
  readonly sample: Sample;
}

/** Samples by `scenario / tool / step`, in the order that they were first taken. */
export class Results {
  #entries: Entry[] = [];
  #part = "";
  #isReplacing = false;

  /** Takes up the samples that `save` has left in a file, if there is one. */
  async load(file: string): Promise<void> {
    if (!existsSync(file)) return;
    const entries: unknown = JSON.parse(await readFile(file, "utf8"));
    if (!Array.isArray(entries) || !entries.every((each) => each?.key && each.sample))
      throw new Error(`${file} does not hold results of this benchmark.`);
    this.#entries = entries;
  }

  async save(file: string): Promise<void> {
    await writeFile(`${file}.new`, `${JSON.stringify(this.#entries, undefined, 2)}\n`);
    await rename(`${file}.new`, file);
  }

  /** Names the part that the next samples belong to. The first of them replaces all that it has from an earlier run. */
  begin(part: string): void {
    this.#part = part;
    this.#isReplacing = true;
  }

  add(key: string, sample: Sample): void {
    if (this.#isReplacing) this.#entries = this.#entries.filter(({ part }) => part !== this.#part);
    this.#isReplacing = false;
    this.#entries.push({ part: this.#part, key, sample });
    process.stderr.write(`${key}: ${sample.seconds.toFixed(3)} s\n`);
  }

  samples(key: string): Sample[] {
    return this.#entries.filter((entry) => entry.key === key).map(({ sample }) => sample);
  }

  /** The sample whose time is the median. */
  median(key: string): Sample | undefined {
    const sorted = this.samples(key).toSorted((a, b) => a.seconds - b.seconds);
    return sorted[Math.floor(sorted.length / 2)];
  }

  seconds(key: string): number {
    return this.median(key)?.seconds ?? Number.NaN;
  }

  peak(key: string): number | undefined {
    const all = this.samples(key).flatMap(({ megabytes }) => megabytes ?? []);
    return all.length > 0 ? Math.max(...all) : undefined;
  }

  keys(): string[] {
    return [...new Set(this.#entries.map(({ key }) => key))];
  }

  table(): string {
    const rows = this.keys().map((key) => {
      const { seconds = 0, cpuSeconds, requests, counts = {} } = this.median(key) ?? {};
      return [
        ...key.split(" / "),
        this.samples(key).length,
        seconds.toFixed(seconds < 1 ? 3 : 2),
        cpuSeconds?.toFixed(2) ?? "",
        requests ?? "",
        this.peak(key)?.toFixed(0) ?? "",
        Object.entries(counts)
          .map(([name, count]) => `${name}: ${count}`)
          .join(", "),
      ];
    });
    return markdown(["Input", "Tool", "Step", "Runs", "Seconds", "CPU seconds", "Requests", "Peak MB", "Counts"], rows);
  }
}

export function markdown(head: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  return [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |\n`).join("");
}

/** Bars for each tool and step of one scenario, as SVG. */
export function chart(results: Results, scenario: string, steps: readonly string[]): string {
  const groups = steps.map((step) =>
    results.keys().filter((key) => key.startsWith(`${scenario} / `) && key.endsWith(` / ${step}`)),
  );
  const longest = Math.max(...groups.flat().map((key) => results.seconds(key)));
  let y = 4;
  const shapes = groups.flatMap((keys, index) => {
    y += 26;
    const title = `<text x="12" y="${y}" font-weight="bold">${scenario}: ${steps[index]}</text>`;
    const bars = keys.map((key) => {
      const tool = key.split(" / ")[1];
      const width = Math.ceil((results.seconds(key) / longest) * 440);
      y += 22;
      const bar = `<rect x="90" y="${y - 13}" width="${width}" height="16" fill="${tool === "Fairlead" ? "#0b6bcb" : "#a8b1bb"}"/>`;
      return `<text x="12" y="${y}">${tool}</text>${bar}<text x="${96 + width}" y="${y}">${results.seconds(key).toFixed(2)} s</text>`;
    });
    return [title, ...bars];
  });
  const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="610" height="${y + 16}" font-family="sans-serif" font-size="13">`;
  return [
    frame,
    `<title>Seconds for ${scenario}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...shapes,
    "</svg>",
    "",
  ].join("\n");
}
