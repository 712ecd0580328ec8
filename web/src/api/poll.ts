import { useEffect, useRef, useState } from "preact/hooks";
import { ApiError } from "./client.ts";

const RETRY_MS = 3000;

/**
 * Runs `task` after `delay` ms, and again after each pause that it returns, while the tab is visible.
 * The returned function stops it, and aborts the run in flight.
 */
export function repeat(task: (signal: AbortSignal) => Promise<number | undefined>, delay = 0): () => void {
  const controller = new AbortController();
  const { signal } = controller;
  const run = async () => {
    const pause = await task(signal);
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
  };
}

export interface Resource<T> {
  data?: T;
  error?: ApiError;
  reload(): void;
}

/**
 * Keeps what `load` gives up to date. `pause` says when to ask again, and a change of `key` asks at once.
 * While the server does not answer, the last data stays on view under a banner. Any other failure replaces the data.
 */
export function useResource<T>(
  load: (signal: AbortSignal) => Promise<T>,
  pause: (data: T) => number | undefined,
  key = "",
): Resource<T> {
  const [state, setState] = useState<{ data?: T; error?: ApiError }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    return repeat(async (signal) => {
      try {
        const data = await load(signal);
        if (!signal.aborted) setState({ data });
        return pause(data);
      } catch (cause) {
        const error = ApiError.from(cause);
        if (!signal.aborted) setState(({ data }) => ({ data: error.status ? undefined : data, error }));
        return error.status === 404 ? undefined : RETRY_MS;
      }
    });
  }, [key, round]);
  return { ...state, reload: () => setRound((last) => last + 1) };
}

export interface Action {
  busy: boolean;
  error?: ApiError;
  /** Does nothing while an earlier run is in flight. */
  run(work: () => Promise<unknown>): Promise<void>;
  dismiss(): void;
}

/** The state of something that the user asked for: in flight, or failed with a message. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: ApiError }>({ busy: false });
  const inFlight = useRef(false);
  return {
    ...state,
    async run(work) {
      if (inFlight.current) return;
      inFlight.current = true;
      setState({ busy: true });
      const error = await work().then(() => undefined, ApiError.from);
      inFlight.current = false;
      setState({ busy: false, error });
    },
    dismiss: () => setState(({ busy }) => ({ busy })),
  };
}
