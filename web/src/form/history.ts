import { signal } from "@preact/signals";
import { recall, remember } from "../shell/storage.ts";

const MOST_KEPT = 20;

/** A change of many fields at once. */
export interface Replacement {
  cause: "reset" | "preset" | "fill";
  /** The earlier text of each field that it changed, or null where that was the default. */
  before: Record<string, string | null>;
}

/** The replacements that can be undone, oldest first. They survive a reload. */
export const replacements = signal<Replacement[]>(JSON.parse(recall("sessionStorage", "undo") ?? "[]"));

export function setReplacements(list: Replacement[]): void {
  replacements.value = list.slice(-MOST_KEPT);
  remember("sessionStorage", "undo", JSON.stringify(replacements.value));
}
