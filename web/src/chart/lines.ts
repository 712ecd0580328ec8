import { NONE, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";

export interface Points {
  steps: number[];
  values: number[];
}

export interface Line extends Points {
  label: string;
  /** A colour token's name. */
  color: string;
  /** Marks each point, for a figure that is measured only now and then. */
  dotted?: boolean;
  /** A band reaches this far above and below each value. */
  spreads?: number[];
  /** Values above this are a run gone wrong. A linear chart does not stretch to show them. */
  ceiling?: number;
}

export type Format = (value: number | null | undefined) => string;

const highest = (values: number[]) => values.reduce((most, value) => Math.max(most, value), -Infinity);

/** Where a linear chart ends so that lines above their ceilings do not flatten the rest. Infinity if none does. */
export function topOf(lines: Line[]): number {
  const sound = lines.flatMap(({ values, ceiling = Infinity }) => values.filter((value) => value <= ceiling));
  const isAll = sound.length === lines.reduce((count, line) => count + line.values.length, 0);
  return isAll || sound.length === 0 ? Infinity : highest(sound);
}

/**
 * What a legend says of a line at `step`: its last value up to there, with its own step if that is another. Past the
 * line's end there is none, unless the legend `isResting` and shows how each line ends.
 */
export function readingAt({ steps, values, spreads }: Line, step: number, isResting: boolean, format: Format): string {
  const index = steps.findLastIndex((each) => each <= step);
  if (index < 0 || (!isResting && step > (steps.at(-1) ?? 0))) return NONE;
  const value = format(values[index]) + (spreads ? ` ± ${format(spreads[index])}` : "");
  return steps[index] === step ? value : t().atStep(value, whole(steps[index]));
}
