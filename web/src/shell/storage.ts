type Area = "localStorage" | "sessionStorage";

// A browser may forbid storage, or have it full. The page then works, and remembers nothing.

export function recall(area: Area, key: string): string | null {
  try {
    return window[area].getItem(`spikefit.${key}`);
  } catch {
    return null;
  }
}

export function remember(area: Area, key: string, value: string): void {
  try {
    window[area].setItem(`spikefit.${key}`, value);
  } catch {
    return;
  }
}
