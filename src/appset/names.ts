const LONGEST_NAME = 253;
const NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export function isObjectName(text: string): boolean {
  return text.length <= LONGEST_NAME && NAME.test(text);
}

/** Argo CD's `normalize`. */
export function normalized(text: string): string {
  return text
    .toLowerCase()
    .replace(/[^-a-z0-9.]/gu, "-")
    .slice(0, LONGEST_NAME)
    .replace(/^[-.]+|[-.]+$/g, "");
}

/** Argo CD's `slugify`. */
export function slugOf(text: string, longest: number, keepsWords: boolean): string {
  const cut = normalized(text).slice(0, keepsWords ? undefined : longest);
  const slug = cut.replace(/[-.]+/g, "-").replace(/-$/, "");
  if (longest <= 0 || slug.length <= longest) return slug;
  const wordsEnd = slug.lastIndexOf("-", longest);
  return slug.slice(0, wordsEnd > 0 ? wordsEnd : longest);
}
