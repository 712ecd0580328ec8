import { useLayoutEffect, useRef } from "preact/hooks";

/** Calls `react` after each change of `value`, but not at first. */
export function useOnChange(value: unknown, react: () => void): void {
  const last = useRef(value);
  useLayoutEffect(() => {
    if (last.current !== value) react();
    last.current = value;
  }, [value]);
}
