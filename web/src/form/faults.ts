import type { ApiError } from "../api/error.ts";
import type { Message } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import type { CapacityState } from "../capacity/useCapacity.ts";
import { isTooShort, textFieldOf, textObjection } from "../text/faults.ts";

/** By field: the sentence that refuses its value, or `true` where it shares the blame with another. */
export type Faults = Record<string, Message | true>;

/** What the last report, and the last launch, have against the form's values. */
export function faultsOf(request: Values, capacity: CapacityState, refusal?: ApiError): Faults {
  const text = textObjection(capacity.report) ?? (isTooShort(refusal) ? refusal : undefined);
  return {
    ...refusal?.fields,
    ...capacity.error?.fields,
    ...(isTooShort(text) && { seq_len: true }),
    ...(text && { [textFieldOf(text, request)]: text }),
  };
}
