/** The last answers of hosts, with which a request can be made conditional. */

export interface CachedAnswer {
  readonly etag: string;
  readonly text: string;
  /** The headers that say where a list goes on, which a 304 need not repeat. */
  readonly paging: Readonly<Record<string, string>>;
}

const PAGING_HEADERS = ["link", "x-next-page", "x-total", "x-total-count"];
const MAX_CHARACTERS = 32 * 2 ** 20;
/** What an entry takes beside its text. */
const OVERHEAD = 1024;

/** Keeps answers up to a total size. Those that were used longest ago make room. */
export class EtagCache {
  readonly #answers = new Map<string, CachedAnswer>();
  #room: number;

  constructor(maxCharacters = MAX_CHARACTERS) {
    this.#room = maxCharacters;
  }

  get(key: string): CachedAnswer | undefined {
    const answer = this.#answers.get(key);
    if (answer && this.#answers.delete(key)) this.#answers.set(key, answer);
    return answer;
  }

  set(key: string, { headers, text }: { readonly headers: Headers; readonly text: string }): void {
    this.#delete(key);
    const etag = headers.get("etag");
    if (!etag) return;
    const paging = Object.fromEntries([...headers].filter(([name]) => PAGING_HEADERS.includes(name)));
    this.#answers.set(key, { etag, text, paging });
    this.#room -= text.length + OVERHEAD;
    for (const oldest of this.#answers.keys()) {
      if (this.#room >= 0) break;
      this.#delete(oldest);
    }
  }

  #delete(key: string): void {
    const answer = this.#answers.get(key);
    if (answer && this.#answers.delete(key)) this.#room += answer.text.length + OVERHEAD;
  }
}
