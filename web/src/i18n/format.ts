import { language, t } from "./index.ts";

/** Stands for a figure that is not known. */
export const NONE = "–";

type Maybe = number | null | undefined;

const formats = new Map<string, Intl.NumberFormat>();

function number(value: Maybe, options: Intl.NumberFormatOptions): string {
  if (value == null) return NONE;
  const key = language.value + JSON.stringify(options);
  const format = formats.get(key) ?? new Intl.NumberFormat(language.value, options);
  formats.set(key, format);
  return format.format(value);
}

export const whole = (value: Maybe) => number(value, { maximumFractionDigits: 0 });
export const compact = (value: Maybe) => number(value, { notation: "compact", maximumSignificantDigits: 3 });

/** "1.23e29" for a figure as huge as a diverged run's, and otherwise what `plain` gives. */
const shortIfHuge = (value: Maybe, huge: number, plain: (value: Maybe) => string) =>
  value != null && Math.abs(value) >= huge ? value.toExponential(2).replace("+", "") : plain(value);

export const loss = (value: Maybe) =>
  shortIfHuge(value, 1e4, () => number(value, { minimumFractionDigits: 3, maximumFractionDigits: 3 }));
export const tick = (value: Maybe) =>
  shortIfHuge(value, 1e9, () => number(value, { notation: "compact", maximumSignificantDigits: 4 }));

/** Picojoules in the unit that suits them: "3.2 µJ". */
export function energy(picojoules: Maybe): string {
  if (picojoules == null) return NONE;
  const power = Math.min(4, Math.floor(Math.log10(Math.max(picojoules, 1)) / 3));
  return `${number(picojoules / 1000 ** power, { maximumSignificantDigits: 3 })} ${["p", "n", "µ", "m", ""][power]}J`;
}

export const percent = (share: Maybe, digits = 0) =>
  number(share, { style: "percent", minimumFractionDigits: digits, maximumFractionDigits: digits });

/** Whole units, or two significant digits for a small amount, so that it never reads as 0. */
export const amount = (value: number) => (value < 10 ? number(value, { maximumSignificantDigits: 2 }) : whole(value));

export const mib = (value: Maybe) => (value == null ? NONE : `${amount(value)} MiB`);

export function bytes(count: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${amount(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** The two largest units: "3 h 20 min". */
export function duration(seconds: Maybe): string {
  if (seconds == null) return NONE;
  const s = Math.round(seconds);
  const counts = [Math.floor(s / 86_400), Math.floor(s / 3600) % 24, Math.floor(s / 60) % 60, s % 60];
  const first = s === 0 ? 3 : counts.findIndex(Boolean);
  const parts = counts.map((count, unit) => `${count}${t().timeUnits[unit]}`);
  return parts.slice(first, first + 2).join(" ");
}

export function moment(time: string): string {
  return new Date(time).toLocaleString(language.value, { dateStyle: "medium", timeStyle: "short" });
}
