/** A request or options by name. A form's values may be invalid, since it is the server that judges them. */
export type Values = Record<string, string | number | boolean | null>;
