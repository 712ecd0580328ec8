import { useAction } from "../api/action.ts";
import type { Message } from "../api/types.ts";
import { shortfallOf } from "../capacity/parts.tsx";
import { t } from "../i18n/index.ts";
import { useKept } from "../shell/kept.ts";
import { Button } from "../ui/Button.tsx";
import type { IconName } from "../ui/Icon.tsx";
import { Failure } from "../ui/states.tsx";

export type Texts = Record<string, string>;

/**
 * A form that runs a model. What was typed, the run and its result all outlive the screen, so Back finds them again.
 */
export function useRun<T>(keptAs: string, first: Texts, ask: (texts: Texts, signal: AbortSignal) => Promise<T>) {
  const texts = useKept(`${keptAs}/texts`, first);
  const result = useKept<T | undefined>(`${keptAs}/result`, undefined);
  const running = useKept<AbortController | undefined>(`${keptAs}/running`, undefined);
  const action = useAction({ about: texts.value, keptAs });
  const run = async () => {
    running.value = new AbortController();
    const { signal } = running.value;
    try {
      result.value = await ask(texts.value, signal);
    } catch (cause) {
      if (!signal.aborted) throw cause;
    }
  };
  const faults: Record<string, Message> = action.error?.fields ?? {};
  const report = action.error?.capacity;
  return {
    result: result.value,
    /** The properties of the control for this option. */
    bound: (name: string) => ({
      name,
      value: texts.value[name] ?? "",
      fault: name in faults,
      onInput(text: string) {
        texts.value = { ...texts.value, [name]: text };
      },
    }),
    onSubmit(event: Event) {
      event.preventDefault();
      action.run(run);
    },
    buttons: (icon: IconName, label: string, disabled = false) => (
      <div class="actions">
        <Button type="submit" kind="primary" busy={action.busy} {...{ icon, label, disabled }} />
        {action.busy && <Button compact icon="stop" label={t().stop} onClick={() => running.value?.abort()} />}
      </div>
    ),
    failure: <Failure error={action.error}>{report && <p>{shortfallOf(report)}</p>}</Failure>,
  };
}
