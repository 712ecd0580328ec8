import { effect, signal } from "@preact/signals";
import type { Message } from "../api/types.ts";
import { recall, remember } from "../shell/storage.ts";
import { en, type Words } from "./en.ts";
import { ja } from "./ja.ts";

const catalogs = { en, ja };
export type Language = keyof typeof catalogs;

/** In these, `{field}` is a field of the request. In others it is a field of the user's own records. */
const SENTENCES_ON_A_FIELD = ["invalid_value", "differs_from_base_model", "no_values_to_vary", "varied_twice"];

function preferred(): Language {
  const tags = [recall("localStorage", "language") ?? "", ...navigator.languages];
  const known = tags.map((tag) => tag.split("-")[0] ?? "").find((code) => Object.hasOwn(catalogs, code));
  return (known ?? "en") as Language;
}

export const language = signal(preferred());

export function setLanguage(value: Language): void {
  language.value = value;
  remember("localStorage", "language", value);
}

effect(() => {
  document.documentElement.lang = language.value;
});

/** The page's words in the present language. A component that calls this redraws when the language changes. */
export function t(): Words {
  return catalogs[language.value];
}

const lookUp = <T>(words: Record<string, T>, name: string) => (Object.hasOwn(words, name) ? words[name] : undefined);

const controlOf = (name: string) => lookUp(t().fields, name)?.[0] ?? lookUp(t().options, name);

/** The label of the control for a field or an option. */
export const labelOf = (name: string) => controlOf(name) ?? name;

function mention(name: string): string {
  const label = controlOf(name);
  return label ? t().quoted(label) : name;
}

/** An argument is shown as it is, unless it is a sentence or one of the server's own words. */
function argumentOf(said: Message, name: string): string {
  const value = said.arguments[name] ?? `{${name}}`;
  if (typeof value !== "string") return translate(value);
  if (name === "state") return lookUp(t().states, value) ?? value;
  if (name === "name") return t().ownName(value);
  return (name === "metric" && lookUp(t().figures, value)) || value;
}

/** The labels go in before the arguments, which may be the user's own text. */
function fill(sentence: string, said: Message): string {
  const field = SENTENCES_ON_A_FIELD.includes(said.code) && controlOf(String(said.arguments.field));
  return (
    sentence
      .replace(t().fieldName, mention)
      .replace("{field}", field ? t().quoted(field) : "{field}")
      // Japanese has spaces around a Latin word, but not around a quotation.
      .replace(/ (?=「)|(?<=」) /g, "")
      .replace(/\{(\w+)\}/g, (_, name) => argumentOf(said, name))
  );
}

/** A sentence from the server, in the present language, and with the page's controls in place of fields' names. */
export function translate(said: Message | string): string {
  if (typeof said === "string") return said;
  // The arguments of this one are the sentences of the fields at fault.
  if (said.code === "several_fields") return Object.values(said.arguments).map(translate).join(" ");
  const { faults, sentences, untranslated } = t();
  const sentence = lookUp(faults, said.code) ?? lookUp(sentences, said.code);
  if (sentence) return fill(sentence, said);
  // The server's own wording is kept, but it may quote a sentence that the page words otherwise.
  let text = said.message;
  for (const part of Object.values(said.arguments)) {
    if (typeof part !== "string") text = text.replace(part.message, () => translate(part));
  }
  return untranslated(text);
}
