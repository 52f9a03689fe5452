import type { Sample } from "./tools.ts";

/** Samples by `scenario / tool / step`, in the order that they were first taken. */
export class Results {
  readonly #samples = new Map<string, Sample[]>();

  add(key: string, sample: Sample): void {
    this.#samples.set(key, [...(this.#samples.get(key) ?? []), sample]);
    process.stderr.write(`${key}: ${sample.seconds.toFixed(3)} s\n`);
  }

  /** The sample whose time is the median. */
  median(key: string): Sample | undefined {
    const sorted = this.#samples.get(key)?.toSorted((a, b) => a.seconds - b.seconds) ?? [];
    return sorted[Math.floor(sorted.length / 2)];
  }

  seconds(key: string): number {
    return this.median(key)?.seconds ?? Number.NaN;
  }

  peak(key: string): number | undefined {
    const all = this.#samples.get(key)?.flatMap(({ megabytes }) => megabytes ?? []) ?? [];
    return all.length > 0 ? Math.max(...all) : undefined;
  }

  keys(): string[] {
    return [...this.#samples.keys()];
  }

  table(): string {
    const rows = [...this.#samples].map(([key, { length }]) => {
      const { seconds = 0, requests } = this.median(key) ?? {};
      return [
        ...key.split(" / "),
        length,
        seconds.toFixed(seconds < 1 ? 3 : 2),
        requests ?? "",
        this.peak(key)?.toFixed(0) ?? "",
      ];
    });
    return markdown(["Input", "Tool", "Step", "Runs", "Seconds", "Requests", "Peak MB"], rows);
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
