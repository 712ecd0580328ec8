import { api } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import { givenNumbers, type Values } from "../api/values.ts";
import { whole } from "../i18n/format.ts";
import { labelOf, t } from "../i18n/index.ts";
import { Control, TextControl } from "../ui/Control.tsx";
import { Card, Verbatim } from "../ui/states.tsx";
import { RasterCard } from "./RasterCard.tsx";
import { useRun } from "./useRun.tsx";

const OPTIONS = ["max_tokens", "temperature", "top_k", "top_p", "seed"];

/** The prompt box, the text that follows the prompt, and the spikes behind it. `id` is a model's or a job's. */
export function Prompt({ config, id, title }: { config: Config; id: string; title: string }) {
  const { result, bound, onSubmit, buttons, failure } = useRun(
    `generate/${id}`,
    {},
    ({ prompt = "", ...options }, signal) => api.generate(id, { prompt, ...givenNumbers(options) }, signal),
  );
  const prompt = bound("prompt");
  return (
    <>
      <Card title={title}>
        <form class="stack" onSubmit={onSubmit}>
          <Control label={labelOf("prompt")} fault={prompt.fault}>
            {(attributes) => (
              <textarea
                {...attributes}
                name="prompt"
                rows={3}
                value={prompt.value}
                placeholder={t().promptHint}
                onInput={(event) => prompt.onInput(event.currentTarget.value)}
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
                {...bound(name)}
                placeholder={String((config.generation as Values)[name] ?? t().random)}
                inputMode="decimal"
              />
            ))}
            {buttons("spike", t().generate)}
          </div>
        </form>
        {failure}
        <div class="stack generated" aria-live="polite">
          {result && (
            <>
              <Verbatim label={t().generatedText}>
                <b>{result.prompt}</b>
                {result.text}
              </Verbatim>
              <p class="help">
                {t().generated(whole(result.tokens), whole(result.tokens_per_second), result.seed)}
                {result.finish_reason === "end_token" && ` · ${t().endedItself}`}
              </p>
            </>
          )}
        </div>
      </Card>
      {result?.raster && result.raster.layers.length > 0 && <RasterCard raster={result.raster} />}
    </>
  );
}
