import { basename, delimiter, dirname, resolve } from "node:path";
import type { Results } from "./report.ts";
import { onFreshServer } from "./scenarios.ts";
import { CLI, timedOn } from "./tools.ts";

export interface ReleaseRace {
  /** The chart's folder. */
  readonly chart: string;
  /** The program that Helm's turns run, and that Fairlead renders with. Its name is `helm`. */
  readonly helm: string;
  readonly runs: number;
}

export const CHART = "Chart";

/** Each tool installs the chart in a namespace of its own on one server. Then they take turns to run with no change. */
export function raceRelease({ chart, helm, runs }: ReleaseRace, results: Results): Promise<void> {
  const folder = resolve(chart);
  const env = { PATH: `${dirname(resolve(helm))}${delimiter}${process.env.PATH}` };
  const commands = {
    Fairlead: [process.execPath, CLI, "sync", folder, "--name", "bench", "-n", "fairlead"],
    Helm: [helm, "upgrade", "--install", "--wait", "bench", folder, "-n", "helm"],
  };
  return onFreshServer(0, async (server, lay) => {
    for (const [tool, command] of Object.entries(commands)) {
      await lay([], tool.toLowerCase());
      await timedOn(server, command, env);
    }
    for (let run = 0; run < runs; run++) {
      for (const [tool, command] of Object.entries(commands))
        results.add(`${CHART} ${basename(folder)} / ${tool} / unchanged`, await timedOn(server, command, env));
    }
  });
}
