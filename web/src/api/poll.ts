import { computed, signal } from "@preact/signals";
import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError, noAnswer } from "./error.ts";

const RETRY_MS = 3000;
/** A poll that takes longer than this is reported as not answered, although it goes on. */
const LATE_MS = 10_000;
/** After this long its connection is taken for dead, and it is sent again. */
const LOST_MS = 90_000;

const troubles = signal(new Map<AbortSignal, ApiError>());

/** Why something on the screen could not be kept up to date. */
export const trouble = computed(() => [...troubles.value.values()][0]);

/** Counts the times that a poll has worked again after it had failed. */
export const recoveries = signal(0);

function report(poll: AbortSignal, error?: ApiError): void {
  const others = new Map(troubles.value);
  const wasFailing = others.delete(poll);
  if (error && !poll.aborted) troubles.value = others.set(poll, error);
  else if (wasFailing) troubles.value = others;
  if (wasFailing && !error && !poll.aborted) recoveries.value++;
}

/**
 * Runs `task` after `delay` ms, and again after each pause that it returns, while the tab is visible. A run that
 * throws or is late becomes the `trouble`. The returned function stops it, and aborts the run in flight.
 */
export function repeat(task: (signal: AbortSignal) => Promise<number | undefined>, delay = 0): () => void {
  const controller = new AbortController();
  const { signal } = controller;
  const run = async () => {
    const attempt = new AbortController();
    signal.addEventListener("abort", () => attempt.abort(), { signal: attempt.signal });
    const late = setTimeout(() => report(signal, noAnswer()), LATE_MS);
    const lost = setTimeout(() => attempt.abort(), LOST_MS);
    let pause: number | undefined = RETRY_MS;
    try {
      pause = await task(attempt.signal);
      report(signal);
    } catch (cause) {
      report(signal, ApiError.from(cause));
    }
    clearTimeout(late);
    clearTimeout(lost);
    attempt.abort();
    if (pause !== undefined && !signal.aborted) timer = setTimeout(runWhenVisible, pause);
  };
  const runWhenVisible = () => {
    if (document.hidden) document.addEventListener("visibilitychange", runWhenVisible, { once: true, signal });
    else run();
  };
  let timer = setTimeout(run, delay);
  return () => {
    controller.abort();
    clearTimeout(timer);
    report(signal);
  };
}

export interface Resource<T> {
  data?: T;
  /** Why there is no data. */
  error?: ApiError;
  reload(): void;
}

/**
 * Keeps what `load` gives up to date. `pause` says when to ask again, and a change of `key` asks at once. After a
 * failure the last data stays on view, under a banner, unless the server says that it is gone.
 */
export function useResource<T>(
  load: (signal: AbortSignal) => Promise<T>,
  pause: (data: T) => number | undefined,
  key = "",
): Resource<T> {
  const [state, setState] = useState<{ data?: T; error?: ApiError }>({});
  const [round, setRound] = useState(0);
  const hasData = useRef(false);
  hasData.current = state.data !== undefined;
  useEffect(() => {
    return repeat(async (signal) => {
      try {
        const data = await load(signal);
        if (!signal.aborted) setState({ data });
        return pause(data);
      } catch (cause) {
        const error = ApiError.from(cause);
        if (error.status === 0 || (hasData.current && error.status !== 404)) throw error;
        if (!signal.aborted) setState({ error });
        return error.status === 404 ? undefined : RETRY_MS;
      }
    });
  }, [key, round]);
  return { ...state, reload: () => setRound((last) => last + 1) };
}
