import type { Capacity, Message } from "../api/types.ts";
import type { Values } from "../api/values.ts";

/** Why a launch would refuse the request's texts, whatever the memory. */
export function textObjection(report?: Capacity): Message | undefined {
  const cause = report?.notes.find(({ code }) => code === "text_unusable")?.arguments.cause;
  return typeof cause === "object" ? cause : undefined;
}

export const isTooShort = (fault?: Message) => fault?.code.includes("text_too_short") ?? false;

/** The field that names the text which such a sentence is about. */
export function textFieldOf(fault: Message, request: Values): string {
  const id = request.validation_dataset;
  const isValidation = fault.code.startsWith("validation_") || (id && fault.message.includes(String(id)));
  return isValidation ? "validation_dataset" : "dataset";
}

const MENDED_BY: Record<string, RegExp> = {
  encoding: /^(invalid_bytes|wide_without_bom|unknown_encoding)$/,
  text_field: /^(text_field_|field_|no_clear_header)/,
  delimiter: /delimiter|^ragged_row$/,
};

/** Whether a file's refusal asks for another value of this reading option. */
export const asksFor = (option: string, fault?: Message) => !!fault && !!MENDED_BY[option]?.test(fault.code);
