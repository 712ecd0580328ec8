import { signal } from "@preact/signals";
import type { Config, Field } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { forgetLink, go } from "../shell/router.ts";
import { recall, remember } from "../shell/storage.ts";
import { numberOrText } from "../ui/Control.tsx";

/** The text that the user gave each field. A field that is not here shows its default. */
export type Draft = Record<string, string>;

// The tab's own copy comes first, so that a reload never brings in another tab's values.
const stored = recall("sessionStorage", "draft") ?? recall("localStorage", "draft") ?? "";
remember("sessionStorage", "draft", stored);

export const draft = signal<Draft>(Object.fromEntries(new URLSearchParams(stored)));

/** Every change to the form comes through here, and only from the user's own typing or click. */
export function setDraft(values: Draft): void {
  draft.value = values;
  const text = new URLSearchParams(values).toString();
  remember("sessionStorage", "draft", text);
  remember("localStorage", "draft", text);
}

export function setField(name: string, text: string): void {
  setDraft({ ...draft.value, [name]: text });
}

export function asDraft(request: Values): Draft {
  return Object.fromEntries(
    Object.entries(request).flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]])),
  );
}

function defaultText(config: Config, field: Field): string {
  return String((field.name === "device" ? config.default_device : field.default) ?? "");
}

export function shownText(config: Config, field: Field): string {
  return draft.value[field.name] ?? defaultText(config, field);
}

export function isChanged(config: Config, field: Field): boolean {
  return shownText(config, field) !== defaultText(config, field);
}

/** Whether an architecture has this field. */
export function applies(name: string, architecture: unknown): boolean {
  const isSparse = String(architecture).trim().toLowerCase() === "sparse_event_memory";
  return name !== (isSparse ? "n_heads" : "connectivity");
}

/** The fields on view, and those folded away. `connectivity` takes the place of a sparse model's head count. */
export function layout(config: Config): { primary: Field[]; more: Field[] } {
  const named = (...names: string[]) => config.fields.filter((field) => names.includes(field.name));
  const primary = config.fields
    .filter((field) => field.primary)
    .flatMap((field) => (field.name === "n_heads" ? named("n_heads", "connectivity") : field));
  const elsewhere = [...primary, ...named("dataset", "validation_dataset")];
  const more = config.fields.filter((field) => !elsewhere.includes(field));
  return { primary: primary.filter((field) => applies(field.name, draft.value.architecture)), more };
}

/** The form as a request: the fields on view, any other that is changed, and the device, whose default varies. */
export function requestOf(config: Config): Values {
  const { primary } = layout(config);
  const request: Values = {};
  for (const field of config.fields) {
    const text = shownText(config, field);
    if (!applies(field.name, draft.value.architecture)) continue;
    if (!primary.includes(field) && !isChanged(config, field) && field.name !== "device") continue;
    request[field.name] = field.type === "integer" || field.type === "number" ? numberOrText(text) : text;
  }
  return request;
}

export function linkTo(request: Values): string {
  return new URL(`#/?${new URLSearchParams(asDraft(request))}`, location.href).href;
}

/** Fills the form from a link, and returns the names in it that are not fields. */
export function openLink(config: Config, query: URLSearchParams): string[] {
  setDraft(Object.fromEntries(query));
  forgetLink();
  return [...query.keys()].filter((name) => !config.fields.some((field) => field.name === name));
}

/** Opens the form on a stored request. A value that was automatic is left blank, so that it follows the others. */
export function editRequest(request: Values): void {
  const automatic = {
    micro_batch_size: request.batch_size,
    warmup_steps: Math.min(100, Math.floor(Number(request.steps) / 10)),
  };
  const blanks = Object.entries(automatic).flatMap(([name, value]) => (request[name] === value ? [[name, null]] : []));
  setDraft(asDraft({ ...request, ...Object.fromEntries(blanks) }));
  go("#/");
}

/** Opens the form to train a model further. */
export function continueFrom(id: string, request: Values): void {
  editRequest({ ...request, base_model_id: id });
}
