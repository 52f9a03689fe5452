/** Code 299, an agent, and quoted text. Node joins repeated headers with commas. */
const WARNING = /(?:^|,)\s*299 \S+ "((?:[^"\\]|\\.)*)"/g;
/** A controller runs for months, and a policy's warnings can name every object. */
const MOST_REMEMBERED = 10_000;

export type WarningListener = (message: string) => void;

export function parseWarnings(header: string | undefined): string[] {
  if (!header) return [];
  // Node reads header bytes as Latin-1, and the server wrote UTF-8.
  const text = Buffer.from(header, "latin1").toString();
  return [...text.matchAll(WARNING)].map(([, quoted = ""]) => quoted.replace(/\\(.)/g, "$1"));
}

export function onceEach(listener: WarningListener): WarningListener {
  const seen = new Set<string>();
  return (message) => {
    if (seen.has(message)) return;
    if (seen.size >= MOST_REMEMBERED) seen.clear();
    seen.add(message);
    listener(message);
  };
}
