/** Checks the passwords of local accounts, within limits on guessing. */
import { compare } from "bcryptjs";
import { type Account, canLogIn } from "../../argo/auth/accounts.ts";
import { MINUTE } from "../../core/units.ts";
import { HttpError } from "../errors.ts";

const MAX_FAILURES = 5;
const FAILURE_WINDOW = 5 * MINUTE;
/** Each check takes the one thread for a tenth of a second. */
const MAX_CONCURRENT_CHECKS = 50;
const MAX_UNKNOWN_NAMES = 10_000;
/** Of no password. A name that no account has takes as long to refuse as a wrong password. */
const DECOY = `$2b$10$${".".repeat(53)}`;

export class PasswordChecker {
  /** Names of no account are counted too, or a lock would tell which exist. They are kept apart, so as to push out no other. */
  readonly #known = new Map<string, { count: number; at: number }>();
  readonly #unknown = new Map<string, { count: number; at: number }>();
  #queue: Promise<unknown> = Promise.resolve();
  #waiting = 0;

  /** Throws unless the account may log in with this password. */
  async check(name: string, password: string, account: Account | undefined): Promise<void> {
    if (this.#waiting >= MAX_CONCURRENT_CHECKS) throw new HttpError(429, "Too many logins are under way. Try again.");
    this.#waiting++;
    // One at a time, so that guesses that come together are counted before the next is tried.
    const checking = this.#queue.then(() => this.#checkNow(name, password, account));
    this.#queue = checking.catch(() => undefined).finally(() => this.#waiting--);
    return checking;
  }

  async #checkNow(name: string, password: string, account: Account | undefined): Promise<void> {
    const failures = account ? this.#known : this.#unknown;
    const last = failures.get(name);
    const count = last && last.at > Date.now() - FAILURE_WINDOW ? last.count : 0;
    if (count >= MAX_FAILURES) throw new HttpError(429, "Too many logins have failed. Try again in 5 minutes.");
    const hash = canLogIn(account) ? account.password : DECOY;
    const isRight = await compare(password, hash).catch(() => false);
    failures.delete(name);
    if (isRight && password !== "" && hash !== DECOY) return;
    failures.set(name, { count: count + 1, at: Date.now() });
    const [oldest = ""] = this.#unknown.keys();
    if (this.#unknown.size > MAX_UNKNOWN_NAMES) this.#unknown.delete(oldest);
    throw new HttpError(401, "Invalid username or password");
  }
}
