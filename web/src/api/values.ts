/** A request or options by name. A form's values may be invalid, since it is the server that judges them. */
export type Values = Record<string, string | number | boolean | null>;

/** What was typed into a numeric input: a number, or else the text itself, for the server to refuse by name. */
export function numberOrText(text: string): number | string {
  // A Japanese input method types full-width digits.
  const typed = text.replace(/[！-～]/g, (character) => character.normalize("NFKC")).trim();
  // Only whole groups of three are thousands. "0,001" and "1,5" may mean fractions, so they are not guessed at.
  const plain = /^[1-9]\d{0,2}([,\s]\d{3})+(\.\d*)?$/.test(typed) ? typed.replace(/[,\s]/g, "") : typed;
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : typed;
}

/** The numeric options that were filled in. */
export function givenNumbers(texts: Record<string, string>): Record<string, number | string> {
  return Object.fromEntries(
    Object.entries(texts).flatMap(([name, text]) => (text.trim() ? [[name, numberOrText(text)]] : [])),
  );
}
