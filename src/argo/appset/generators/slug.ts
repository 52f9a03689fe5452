/** The slug of a branch, as Argo CD makes it. An Application's name often has one, and must not change in a move. */

const LONGEST_SLUG = 50;

/** Each letter or sign that is more than a Latin letter with an accent, followed by what stands for it. */
const SPELLINGS = [
  `&and @at " ' ’ €eu £ps §ss °deg ªa ºo ¹1 ²2 ³3 µu ×x`,
  "ßss æae ðd øo þth đd ħh ıi ĳij ĸk ŀl łl ŋng œoe ŧt ſs",
  "αa βb γg δd εe ζz ηe θth ιi κk λl μm νn ξx οo πp ρr ςs σs τt υu φph χkh ψps ωo",
  "аa бb вv гg дd еe жzh зz иi кk лl мm нn оo пp рr сs тt уu фf хkh цts чch шsh щshch ыy эe юiu яia",
  "ѐie ёio ђdj ѓgj єie ѕdz іi їyi јj љlj њnj ћtsh ќkj џdzh ґg-",
];

const SPELLED = new Map(SPELLINGS.flatMap((line) => line.split(" ")).map((pair) => [pair.charAt(0), pair.slice(1)]));

function spell(character: string): string {
  const [base = ""] = character.normalize("NFD");
  const isDropped = character.length > 1 || /[\u0300-\u034e\u2705\u2728]/.test(character);
  return isDropped ? "" : (SPELLED.get(character) ?? SPELLED.get(base) ?? base);
}

export function toBranchSlug(branch: string): string {
  const spelled = Array.from(branch.toLowerCase(), spell).join("");
  const slug = spelled.replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "");
  if (slug.length <= LONGEST_SLUG) return slug;
  const wordsEnd = slug.lastIndexOf("-", LONGEST_SLUG);
  return slug.slice(0, wordsEnd > 0 ? wordsEnd : LONGEST_SLUG);
}
