import { writeFileSync } from "node:fs";
import { type Client, FairleadError, type PlanOptions } from "../index.ts";
import { renderDiff } from "./render/diff.ts";
import { BLANK, type Line } from "./render/line.ts";
import { type Account, markdownOf } from "./render/markdown.ts";

/** The file of `--report`. It holds a whole report at every moment, so a killed run never leaves an earlier success. */
export class Report {
  readonly #path: string;
  #diff: readonly Line[] | undefined;

  /** Throws if the file cannot be written, which is before anything else has been done. */
  constructor(path: string) {
    this.#path = path;
    const failure = this.#write({ headline: { mark: "warning", text: "Fairlead did not finish" } });
    if (failure) throw new FairleadError("input", failure);
  }

  /** It makes its own, since a report has more readers than a terminal. */
  async takeDiff(client: Client, options: PlanOptions): Promise<void> {
    this.#diff = await client.diff({ ...options, discreet: true }).then(
      (differences) => renderDiff(differences, options.namespace ?? client.namespace),
      (error: Error) => [{ text: error.message.split("\n")[0] ?? "" }, BLANK, { text: "it could not be made" }],
    );
  }

  /** By now the cluster may have changed, so a failure to write is only a warning. */
  conclude(account: Omit<Account, "diff">, warn: (message: string) => void): void {
    const failure = this.#write({ ...account, diff: this.#diff });
    if (failure) warn(failure);
  }

  #write(account: Account): string | undefined {
    try {
      writeFileSync(this.#path, markdownOf(account));
      return undefined;
    } catch (error) {
      return `The report cannot be written: ${error instanceof Error ? error.message : error}`;
    }
  }
}
