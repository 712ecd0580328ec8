import { useKept } from "../shell/kept.ts";
import { useOnChange } from "../shell/useOnChange.ts";
import { ApiError } from "./error.ts";
import { recoveries } from "./poll.ts";

export interface Action {
  busy: boolean;
  error?: ApiError;
  /** Does nothing while an earlier run is in flight. */
  run(work: () => Promise<unknown>): Promise<void>;
  dismiss(): void;
}

interface Options {
  /** What the action depends on. When that changes, its error no longer holds and goes. */
  about?: unknown;
  /** Under this name it outlives the screen, so that its outcome is there when the user comes back. */
  keptAs?: string;
}

/** The state of something that the user asked for: in flight, or failed with a message. */
export function useAction({ about, keptAs }: Options = {}): Action {
  const state = useKept<{ busy: boolean; error?: ApiError }>(keptAs, { busy: false });
  const dismiss = () => {
    if (state.value.error) state.value = { busy: false };
  };
  useOnChange(JSON.stringify(about), dismiss);
  useOnChange(recoveries.value, () => state.value.error?.status === 0 && dismiss());
  return {
    ...state.value,
    dismiss,
    async run(work) {
      if (state.value.busy) return;
      state.value = { busy: true };
      state.value = { busy: false, error: await work().then(() => undefined, ApiError.from) };
    },
  };
}
