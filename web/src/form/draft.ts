import { signal } from "@preact/signals";
import type { Config, Field } from "../api/types.ts";
import { numberOrText, type Values } from "../api/values.ts";
import { forgetLink, go } from "../shell/router.ts";
import { recall, remember } from "../shell/storage.ts";
import { type Replacement, replacements, setReplacements } from "./history.ts";

/** The text that the user gave each field. A field that is not here shows its default. */
export type Draft = Record<string, string>;

// The tab's own copy comes first, so that a reload never brings in another tab's values.
const stored = recall("sessionStorage", "draft") ?? recall("localStorage", "draft") ?? "";
remember("sessionStorage", "draft", stored);

export const draft = signal<Draft>(Object.fromEntries(new URLSearchParams(stored)));

/** Every change to the form comes through here, and only from the user's own typing or click. */
function setDraft(values: Draft): void {
  draft.value = values;
  const text = new URLSearchParams(values).toString();
  remember("sessionStorage", "draft", text);
  remember("localStorage", "draft", text);
}

export function setField(name: string, text: string): void {
  setDraft({ ...draft.value, [name]: text });
}

/** Changes many fields at once, in a way that can be undone. */
export function replaceDraft(values: Draft, cause: Replacement["cause"]): void {
  const last = draft.value;
  const changed = Object.keys({ ...last, ...values }).filter((name) => last[name] !== values[name]);
  const before = Object.fromEntries(changed.map((name) => [name, last[name] ?? null]));
  if (changed.length > 0) setReplacements([...replacements.value, { cause, before }]);
  setDraft(values);
}

/** Takes back the last replacement. What was typed into other fields since then stays. */
export function undo(): void {
  setDraft(asDraft({ ...draft.value, ...replacements.value.at(-1)?.before }));
  setReplacements(replacements.value.slice(0, -1));
}

/** The draft with these fields at their defaults. */
export function without(names: string[]): Draft {
  return Object.fromEntries(Object.entries(draft.value).filter(([name]) => !names.includes(name)));
}

/** Whether the run starts from a model's weights. */
export const hasBase = () => !!draft.value.base_model_id?.trim();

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
  return shownText(config, field).trim() !== defaultText(config, field);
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

export const typedValue = (field: Field, text: string) =>
  field.type === "integer" || field.type === "number" ? numberOrText(text) : text.trim();

/**
 * The form as a request: the fields on view, any other that is changed, and the device, whose default varies. A base
 * model would fill in what is left out, so with one, every value that the form shows is sent.
 */
export function requestOf(config: Config): Values {
  const { primary } = layout(config);
  const request: Values = {};
  for (const field of config.fields) {
    const text = shownText(config, field);
    if (!applies(field.name, draft.value.architecture)) continue;
    const isNeeded = primary.includes(field) || field.name === "device" || (hasBase() && text.trim() !== "");
    if (isNeeded || isChanged(config, field)) request[field.name] = typedValue(field, text);
  }
  return request;
}

export function linkTo(request: Values): string {
  return new URL(`#/?${new URLSearchParams(asDraft(request))}`, location.href).href;
}

/** Fills the form from a link, and returns the names in it that are not fields. */
export function openLink(config: Config, query: URLSearchParams): string[] {
  replaceDraft(Object.fromEntries(query), "fill");
  forgetLink();
  return [...query.keys()].filter((name) => !config.fields.some((field) => field.name === name));
}

/** The field that the form is to show and give the focus to. */
export const wantedFocus = signal<string | undefined>(undefined);

/** Opens the form on a stored request. A value that was automatic is left blank, so that it follows the others. */
export function editRequest(request: Values, focus?: string): void {
  const automatic = {
    micro_batch_size: request.batch_size,
    warmup_steps: Math.min(100, Math.floor(Number(request.steps) / 10)),
  };
  const blanks = Object.entries(automatic).flatMap(([name, value]) => (request[name] === value ? [[name, null]] : []));
  replaceDraft(asDraft({ ...request, ...Object.fromEntries(blanks) }), "fill");
  wantedFocus.value = focus;
  go("#/");
}

/** Opens the form to train a model further. */
export function continueFrom(id: string, request: Values): void {
  editRequest({ ...request, base_model_id: id });
}
