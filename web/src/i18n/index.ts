import { effect, signal } from "@preact/signals";
import type { Message } from "../api/types.ts";
import { recall, remember } from "../shell/storage.ts";
import { en, type Words } from "./en.ts";
import { ja } from "./ja.ts";

const catalogs = { en, ja };
export type Language = keyof typeof catalogs;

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

/** A sentence from the server, in the present language. One whose code the catalog lacks stays in English. */
export function translate(said: Message | string): string {
  if (typeof said === "string") return said;
  // The arguments of this one are the sentences of the fields at fault.
  if (said.code === "several_fields") return Object.values(said.arguments).map(translate).join(" ");
  const { sentences } = t();
  const sentence = Object.hasOwn(sentences, said.code) ? sentences[said.code] : undefined;
  return sentence?.replace(/\{(\w+)\}/g, (whole, name) => translate(said.arguments[name] ?? whole)) ?? said.message;
}
