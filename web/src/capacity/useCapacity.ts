import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Query } from "../api/client.ts";
import { ApiError, nextSerial } from "../api/error.ts";
import { repeat } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Capacity } from "../api/types.ts";
import type { Values } from "../api/values.ts";

/** The pause between the form's last change and the query. */
const SETTLE_MS = 300;
/** The report is refreshed this often, as free memory changes even while the form does not. */
const REFRESH_MS = 5000;

interface Answer {
  /** What was asked, and when. */
  key?: string;
  serial: number;
  report?: Capacity;
  error?: ApiError;
}

export interface CapacityState extends Answer {
  /** The answer is for earlier values, and a new one is on its way. */
  isStale: boolean;
  /** There was a refusal for want of memory, and a later report says that there is room now. */
  hasRoomAgain: boolean;
  refresh(): void;
}

interface Options {
  /** An imagined card. */
  card?: Query;
  /** What a launch of these same values was refused with. Its report is shown until there is a newer one. */
  refusal?: ApiError;
}

/** Keeps the capacity report of a request up to date. An answer to anything but the latest question is dropped. */
export function useCapacity(request: Values, { card = {}, refusal }: Options = {}): CapacityState {
  const key = JSON.stringify([request, card]);
  const [answer, setAnswer] = useState<Answer>({ serial: 0 });
  const [round, setRound] = useState(0);
  const lastKey = useRef(key);

  useLayoutEffect(() => {
    const ask = async (signal: AbortSignal) => {
      const serial = nextSerial();
      try {
        const report = await api.capacity(request, card, signal);
        if (!signal.aborted) setAnswer({ key, serial, report });
      } catch (cause) {
        const error = ApiError.from(cause);
        // If a refresh gets no answer, a request that was known not to fit keeps that report.
        const isKept = (last: Answer) => last.key === key && error.status === 0;
        if (!signal.aborted) setAnswer((last) => (isKept(last) ? last : { key, serial, error }));
        if (error.status === 0) throw error;
      }
      return REFRESH_MS;
    };
    const delay = lastKey.current === key ? 0 : SETTLE_MS;
    lastKey.current = key;
    return repeat(ask, delay);
  }, [key, round]);

  const isNewest = refusal?.capacity && refusal.serial > answer.serial;
  const shown = isNewest ? { key, serial: refusal.serial, report: refusal.capacity } : answer;
  const isStale = shown.key !== key;
  return {
    ...shown,
    isStale,
    hasRoomAgain: !!refusal?.capacity && !isStale && shown.report?.fits === true,
    refresh: () => setRound((last) => last + 1),
  };
}
