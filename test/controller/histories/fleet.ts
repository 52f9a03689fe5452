/** A model of a repository that Applications, two sets and a parent app deploy from, and the commits that change it. */
import type { Files } from "../../support/git.ts";
import { configMap } from "../../support/objects.ts";
import type { Random } from "./random.ts";

/** Where a folder is says who makes its Application: a person, one of the sets, or the parent. */
export const HOMES = ["plain", "a", "b", "kids"] as const;
const MOVABLE = HOMES.slice(1);

export interface Folder {
  home: (typeof HOMES)[number];
  /** The value of each ConfigMap, by name. */
  objects: Map<string, number>;
  /** It breaks only once, as a controller that missed the mending would take it for broken before. */
  isBroken: boolean | "mended";
}

export class Fleet {
  /** By the name of their Applications. */
  readonly folders = new Map<string, Folder>();
  readonly #random: Random;
  #count = 0;

  constructor(random: Random) {
    this.#random = random;
    // These stay, so that no generator ever gives nothing.
    for (const home of [...HOMES, "plain"] as const) this.#addFolder(home, "base");
    for (const home of MOVABLE) this.#addFolder(home, "app");
  }

  /** The value of every declared ConfigMap. A name is never used again, so what is here has been ever since it came. */
  get declared(): Record<string, string> {
    const all = [...this.folders.values()].flatMap(({ objects }) => [...objects]);
    return Object.fromEntries(all.map(([name, value]) => [name, String(value)]));
  }

  toFiles(toChild: (name: string) => object): Files {
    const entries = [...this.folders].flatMap(([name, { home, objects, isBroken }]) => [
      [`${home}/${name}/all.yaml`, [...objects].map(([each, value]) => configMap(each, { value: String(value) }))],
      ...(isBroken === true ? [[`${home}/${name}/typo.yaml`, "kind: ["]] : []),
      ...(home === "kids" ? [[`root/${name}.yaml`, toChild(name)]] : []),
    ]);
    return Object.fromEntries(entries);
  }

  mend(): string {
    for (const folder of this.folders.values()) folder.isBroken &&= "mended";
    return "mend all";
  }

  /** Makes one commit's change, and says what it was. */
  change(): string {
    const [name, from] = this.#pick([...this.folders]);
    const isFixed = name.startsWith("base");
    // What is given to an Application that was broken before cannot be known, and may be pruned.
    const whole = [...this.folders].filter(([other, { isBroken }]) => other !== name && isBroken !== true);
    const [toName, to] = whole.length > 0 ? this.#pick(whole) : [name, from];
    const object = [...from.objects.keys()].slice(1).at(-1);
    const move = (into: Folder): void => {
      into.objects.set(object, from.objects.get(object));
      from.objects.delete(object);
    };
    const choice = this.#pick([
      "move",
      "move",
      "break",
      "mend",
      "add",
      "drop",
      "edit",
      "split",
      "merge",
      "rename",
      "rehome",
    ]);
    if (choice === "mend" || from === to) return this.mend();
    if (object && ["move", "break", "drop", "split"].includes(choice)) {
      const target = choice === "split" ? this.#addFolder(this.#pick(MOVABLE), "app") : toName;
      if (choice === "drop") from.objects.delete(object);
      else move(this.folders.get(target));
      if (choice === "break") to.isBroken ||= true;
      return choice === "drop" ? `drop ${object} from ${name}` : `${choice} ${object} from ${name} to ${target}`;
    }
    if (!isFixed && from.isBroken !== true && ["merge", "rename", "rehome"].includes(choice)) {
      const isInSet = from.home !== "kids";
      if (choice === "rehome" && isInSet) {
        from.home = from.home === "a" ? "b" : "a";
        return `move ${name} to the set ${from.home}`;
      }
      const target = choice === "merge" ? toName : this.#addFolder(this.#pick(MOVABLE), "app");
      for (const [each, value] of from.objects) this.folders.get(target).objects.set(each, value);
      this.folders.delete(name);
      return `merge ${name} into ${target} of ${this.folders.get(target).home}`;
    }
    const edited = choice === "edit" && object ? object : this.#createName("object");
    from.objects.set(edited, ++this.#count);
    return `set ${edited} in ${name}`;
  }

  #addFolder(home: Folder["home"], prefix: string): string {
    const name = this.#createName(prefix);
    const objects = new Map([0, 1, 2].map(() => [this.#createName("object"), 0]));
    this.folders.set(name, { home, objects, isBroken: false });
    return name;
  }

  #createName(prefix: string): string {
    return `${prefix}-${++this.#count}`;
  }

  #pick<T>(items: readonly T[]): T {
    return items[this.#random(items.length)];
  }
}
