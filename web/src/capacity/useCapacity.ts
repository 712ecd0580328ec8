import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError, type Query } from "../api/client.ts";
import { repeat } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Capacity } from "../api/types.ts";
import type { Values } from "../api/values.ts";

/** The pause between the form's last change and the query. */
const SETTLE_MS = 300;
/** The report is refreshed this often, as free memory changes even while the form does not. */
const REFRESH_MS = 5000;

interface Answer {
  /** What was asked. */
  key?: string;
  report?: Capacity;
  error?: ApiError;
}

export interface CapacityState extends Answer {
  /** The answer is for earlier values, and a new one is on its way. */
  isStale: boolean;
  refresh(): void;
  /** Shows the report that a launch of these same values was refused with. */
  adopt(report: Capacity): void;
}

/** Keeps the capacity report of a request up to date. An answer to anything but the latest question is dropped. */
export function useCapacity(request: Values, card: Query = {}): CapacityState {
  const key = JSON.stringify([request, card]);
  const [answer, setAnswer] = useState<Answer>({});
  const asking = useRef<{ key: string; restart(delay: number): void; stop(): void } | undefined>(undefined);

  useLayoutEffect(() => {
    const ask = async (signal: AbortSignal) => {
      try {
        const report = await api.capacity(request, card, signal);
        if (!signal.aborted) setAnswer({ key, report });
      } catch (cause) {
        const error = ApiError.from(cause);
        // If a refresh gets no answer, a request that was known not to fit keeps that report.
        const isKept = (last: Answer) => last.key === key && error.status === 0;
        if (!signal.aborted) setAnswer((last) => (isKept(last) ? last : { key, error }));
      }
      return REFRESH_MS;
    };
    const loop = {
      key,
      stop: repeat(ask, asking.current ? SETTLE_MS : 0),
      restart(delay: number) {
        loop.stop();
        loop.stop = repeat(ask, delay);
      },
    };
    asking.current = loop;
    return () => {
      loop.stop();
      loop.restart = () => {};
    };
  }, [key]);

  return {
    ...answer,
    isStale: answer.key !== key,
    refresh: () => asking.current?.restart(0),
    adopt(report) {
      if (asking.current?.key !== key) return;
      asking.current.restart(REFRESH_MS);
      setAnswer({ key, report });
    },
  };
}
