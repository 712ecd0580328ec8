import { computed, effect, signal } from "@preact/signals";
import { recall, remember } from "./storage.ts";

const system = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(system.matches);
system.addEventListener("change", () => {
  systemIsDark.value = system.matches;
});

const chosen = signal(recall("localStorage", "theme"));

export const isDark = computed(() => (chosen.value ? chosen.value === "dark" : systemIsDark.value));

/** Switches the theme. If the new one is the system's own, the page follows the system from then on. */
export function switchTheme(): void {
  const dark = !isDark.value;
  chosen.value = dark === systemIsDark.value ? "" : dark ? "dark" : "light";
  remember("localStorage", "theme", chosen.value);
}

effect(() => {
  document.documentElement.dataset.theme = isDark.value ? "dark" : "light";
});

/** The present value of a custom property of styles/tokens.css, for drawing on a canvas. */
export function styleToken(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** The name of the colour token for the nth series of a chart. */
export function seriesToken(index: number): string {
  return `series-${index % 8}`;
}
