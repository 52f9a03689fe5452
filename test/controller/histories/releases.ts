/** A model of Applications that wait for each other, the commits that change them, and what each may be seen to run. */
import type { Random } from "./random.ts";

export interface ModelApp {
  readonly name: string;
  /** Who makes it: a person, the parent or the set. */
  readonly home: "plain" | "child" | "member";
  /** Its wave or its step. */
  readonly stage: number;
  readonly dependsOn: string[];
  readonly rollsBack: boolean;
}

/** What one app's folder holds. Each change has a number of its own. */
export interface Release {
  readonly number: number;
  readonly isBad: boolean;
}

export class Releases {
  /** In an order in which they can all be synced. */
  readonly apps: ModelApp[] = [];
  /** What each commit has for each app. */
  readonly commits: Map<string, Release>[] = [];
  readonly #random: Random;
  #count = 0;

  constructor(random: Random) {
    this.#random = random;
    const stages = { plain: [0, 0, 0], child: [0, 1, 1], member: [1, 2, 2] };
    while (Object.values(stages).some(({ length }) => length > 0)) {
      const homes = Object.keys(stages).filter((home) => stages[home].length > 0);
      const home = homes[random(homes.length)];
      const dependsOn = this.apps.filter(() => random(home === "plain" ? 4 : 10) === 0).map(({ name }) => name);
      const name = `${home}-${this.apps.length}`;
      this.apps.push({ name, home, stage: stages[home].shift(), dependsOn, rollsBack: random(3) === 0 });
    }
    this.#add(() => false);
  }

  get latest(): Map<string, Release> {
    return this.commits.at(-1);
  }

  /** Makes a commit that changes some of the apps, and says what it was. */
  change(): string {
    return this.#add((name) => {
      if (this.latest.get(name).isBad) return this.#random(2) === 0 ? false : undefined;
      return this.#random(3) === 0 ? this.#random(6) === 0 : undefined;
    });
  }

  mend(): string {
    return this.#add((name) => (this.latest.get(name).isBad ? false : undefined));
  }

  /** All that an app waits for, directly or not. */
  listUpstreams(name: string): string[] {
    const { home, stage, dependsOn } = this.apps.find((each) => each.name === name);
    const earlier = this.apps.filter((each) => each.home === home && each.stage < stage).map((each) => each.name);
    return [...new Set([...dependsOn, ...earlier].flatMap((each) => [each, ...this.listUpstreams(each)]))];
  }

  /** Whether some commit has this release of the app, and only releases of its upstreams that have been ready. */
  hasPassed(name: string, number: number, ready: ReadonlySet<number>): boolean {
    const upstreams = this.listUpstreams(name);
    return this.commits.some(
      (commit) => commit.get(name).number === number && upstreams.every((each) => ready.has(commit.get(each).number)),
    );
  }

  /** `choose` says whether an app's new release is bad, or gives undefined to leave it. */
  #add(choose: (name: string) => boolean | undefined): string {
    const changes = this.apps.flatMap(({ name }) => {
      const isBad = choose(name);
      return isBad === undefined ? [] : [[name, { number: ++this.#count, isBad }] as const];
    });
    this.commits.push(new Map([...(this.latest ?? []), ...changes]));
    return `commit ${changes.map(([name, { number, isBad }]) => `${name}=${number}${isBad ? " (bad)" : ""}`).join(", ")}`;
  }
}
