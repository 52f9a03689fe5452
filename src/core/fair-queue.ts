/**
 * A queue whose items are charged to nested accounts, such as a script and then an app. At each depth the account that
 * has cost least goes next, so a newcomer does not wait for another's backlog. An account ends with its last item.
 */
export class FairQueue<T> {
  readonly #items = new Set<T>();
  readonly #accounts = new Map<unknown, FairQueue<T>>();
  #cost = 0;

  add([key, ...rest]: readonly unknown[], item: T): void {
    if (key === undefined) {
      this.#items.add(item);
      return;
    }
    const account = this.#accounts.get(key) ?? new FairQueue<T>();
    this.#accounts.set(key, account);
    account.add(rest, item);
  }

  /** The item whose turn it is. It stays until it is removed. */
  peek(): T | undefined {
    for (const item of this.#items) return item;
    let least: FairQueue<T> | undefined;
    for (const account of this.#accounts.values()) if (!least || account.#cost < least.#cost) least = account;
    return least?.peek();
  }

  remove([key, ...rest]: readonly unknown[], item: T, cost = 0): void {
    this.#cost += cost;
    this.#items.delete(item);
    const account = this.#accounts.get(key);
    if (!account) return;
    account.remove(rest, item, cost);
    if (account.#items.size + account.#accounts.size === 0) this.#accounts.delete(key);
  }
}
