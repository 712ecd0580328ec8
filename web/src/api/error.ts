import { en, type Words } from "../i18n/en.ts";
import type { Capacity, Detail, Message } from "./types.ts";

let lastSerial = 0;

/** A number that is greater each time, to tell which of two answers is the newer. */
export const nextSerial = () => ++lastSerial;

/** A failure of a call. It is also a Message, so translate() takes it. */
export class ApiError extends Error implements Message {
  /** 0 where no answer came. */
  readonly status: number;
  readonly code: string;
  readonly arguments: Message["arguments"];
  readonly fields: Record<string, Message>;
  readonly capacity?: Capacity;
  readonly serial = nextSerial();

  constructor(status: number, detail: Partial<Detail>) {
    super(detail.message);
    this.status = status;
    this.code = detail.code ?? "other";
    this.arguments = detail.arguments ?? {};
    this.fields = detail.field_messages ?? {};
    this.capacity = detail.capacity;
  }

  /** One of the page's own failures. Like the server's, it has a code, so that it follows a change of language. */
  static own(code: keyof Words["faults"], values: Message["arguments"] = {}, status = 0): ApiError {
    return new ApiError(status, { code, arguments: values, message: en.faults[code] });
  }

  /** Several failures as one, which says the sentence of each. */
  static several(errors: ApiError[]): ApiError {
    return new ApiError(errors[0]?.status ?? 0, {
      code: "several_fields",
      arguments: Object.fromEntries(errors.entries()),
    });
  }

  static from(cause: unknown): ApiError {
    if (cause instanceof ApiError) return cause;
    return new ApiError(0, { message: cause instanceof Error ? cause.message : String(cause) });
  }
}

export const noAnswer = () => ApiError.own("no_answer");

/** Gives nothing in place of a 404. */
export function unlessGone<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((cause) => {
    if (ApiError.from(cause).status !== 404) throw cause;
    return undefined;
  });
}
