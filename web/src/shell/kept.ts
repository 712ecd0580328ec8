import { type Signal, signal } from "@preact/signals";
import { useMemo } from "preact/hooks";

const MOST_KEPT = 200;
const kept = new Map<string, Signal<unknown>>();

/** State that outlives its screen, so that Back finds it again. With no name, it is the component's own. */
export function useKept<T>(name: string | undefined, initial: T): Signal<T> {
  return useMemo(() => {
    if (name === undefined) return signal(initial);
    const state = (kept.get(name) ?? signal(initial)) as Signal<T>;
    // A map keeps its order of insertion, so the first is the one that has gone unused for longest.
    kept.delete(name);
    kept.set(name, state);
    if (kept.size > MOST_KEPT) kept.delete([...kept.keys()][0] ?? "");
    return state;
  }, [name]);
}
