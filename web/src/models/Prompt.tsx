import { useEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config, Generation } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { Button } from "../ui/Button.tsx";
import { Control, numberOrText, TextControl } from "../ui/Control.tsx";
import { Card, Failure, Verbatim } from "../ui/states.tsx";
import { RasterCard } from "./RasterCard.tsx";

const OPTIONS = ["max_tokens", "temperature", "top_k", "top_p", "seed"];

/** The prompt box, the text that follows the prompt, and the spikes behind it. `id` is a model's or a job's. */
export function Prompt({ config, id, title }: { config: Config; id: string; title: string }) {
  const [prompt, setPrompt] = useState("");
  const [options, setOptions] = useState<Record<string, string>>({});
  const [result, setResult] = useState<Generation>();
  const action = useAction();
  const running = useRef<AbortController | undefined>(undefined);
  const stop = () => running.current?.abort();
  useEffect(() => stop, []);

  const generate = async () => {
    running.current = new AbortController();
    const { signal } = running.current;
    const given = Object.entries(options).flatMap(([name, text]) => (text ? [[name, numberOrText(text)]] : []));
    try {
      setResult(await api.generate(id, { prompt, ...Object.fromEntries(given) }, signal));
    } catch (cause) {
      if (!signal.aborted) throw cause;
    }
  };
  return (
    <>
      <Card title={title}>
        <form
          class="stack"
          onSubmit={(event) => {
            event.preventDefault();
            action.run(generate);
          }}
        >
          <Control label={t().prompt}>
            {(attributes) => (
              <textarea
                {...attributes}
                name="prompt"
                rows={3}
                value={prompt}
                placeholder={t().promptHint}
                onInput={(event) => setPrompt(event.currentTarget.value)}
                onKeyDown={(event) => {
                  if (event.key === "Enter" && (event.ctrlKey || event.metaKey))
                    event.currentTarget.form?.requestSubmit();
                }}
              />
            )}
          </Control>
          <div class="sampling">
            {OPTIONS.map((name) => (
              <TextControl
                key={name}
                name={name}
                label={t().options[name] ?? name}
                value={options[name] ?? ""}
                placeholder={String((config.generation as Values)[name] ?? t().random)}
                inputMode="decimal"
                onInput={(text) => setOptions({ ...options, [name]: text })}
              />
            ))}
            <div class="actions">
              <Button type="submit" kind="primary" icon="spike" busy={action.busy} label={t().generate} />
              {action.busy && <Button compact icon="stop" label={t().stop} onClick={stop} />}
            </div>
          </div>
        </form>
        <Failure error={action.error} />
        <div class="stack generated" aria-live="polite">
          {result && (
            <>
              <Verbatim label={t().generatedText}>
                <b>{result.prompt}</b>
                {result.text}
              </Verbatim>
              <p class="help">{t().generated(whole(result.tokens), whole(result.tokens_per_second), result.seed)}</p>
            </>
          )}
        </div>
      </Card>
      {result?.raster && result.raster.layers.length > 0 && <RasterCard raster={result.raster} />}
    </>
  );
}
