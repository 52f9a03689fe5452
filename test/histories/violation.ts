/** A promise that the engine broke. Two failures with one `rule` count as the same when a history is shrunk. */
export class Violation extends Error {
  readonly rule: string;

  constructor(rule: string, detail: string) {
    super(`${rule}: ${detail}`);
    this.rule = rule;
  }
}

export function ensure(holds: unknown, rule: string, detail: string) {
  if (!holds) throw new Violation(rule, detail);
}
