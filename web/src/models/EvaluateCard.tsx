import { api } from "../api/routes.ts";
import type { Config, Evaluation, Model } from "../api/types.ts";
import { givenNumbers } from "../api/values.ts";
import { compact, energy, loss, percent, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { useKept } from "../shell/kept.ts";
import { datasetOf, datasetOptions, textName, textUpload } from "../text/datasets.ts";
import { ReadingOptions, UploadButton, UploadStatus } from "../text/UploadStatus.tsx";
import { type Bar, Bars } from "../ui/Bars.tsx";
import { SelectControl, TextControl } from "../ui/Control.tsx";
import { Card, Figure, Notice } from "../ui/states.tsx";
import { useRun } from "./useRun.tsx";

function Energy({ figures }: { figures: Evaluation }) {
  const { accumulates, multiply_accumulates } = figures.operations_per_token;
  const bars: Bar[] = [[t().thisModel, figures.energy_pj_per_token, "series-0"]];
  // A model with ReLU neurons is its own twin.
  if (figures.firing_rates) bars.push([t().twin, figures.non_spiking_twin.energy_pj_per_token, "reserve"]);
  return (
    <>
      <h3>{t().energy}</h3>
      <Bars bars={bars} format={energy} />
      <p class="help">{t().energyHelp(compact(accumulates), compact(multiply_accumulates))}</p>
    </>
  );
}

function Figures({ model, dataset, figures }: { model: Model; dataset: string; figures: Evaluation }) {
  const { tokens, seq_len, stride, unknown_token_share: unknown } = figures;
  return (
    <>
      <p class="help">{t().evaluatedOn(textName(dataset), whole(tokens), whole(seq_len), whole(stride))}</p>
      {dataset === model.request.dataset && <Notice tone="warn">{t().seenText}</Notice>}
      {unknown > 0 && <Notice tone="warn">{t().unknownTokens(percent(unknown, 2))}</Notice>}
      <dl class="figures">
        <Figure label={t().loss}>{loss(figures.loss)}</Figure>
        <Figure label={t().perplexity}>{loss(figures.perplexity)}</Figure>
        <Figure label={t().figures.bits_per_byte}>{loss(figures.bits_per_byte)}</Figure>
        <Figure label={t().wordPerplexity}>{loss(figures.word_perplexity)}</Figure>
      </dl>
      <Energy figures={figures} />
    </>
  );
}

/** A model's figures on a whole text. */
export function EvaluateCard({ config, model }: { config: Config; model: Model }) {
  const { model_id: id, request } = model;
  const first = { dataset: datasetOf(request.validation_dataset)?.dataset_id ?? "" };
  const { result, bound, onSubmit, buttons, failure } = useRun(
    `evaluate/${id}`,
    first,
    async ({ dataset = "", ...options }, signal) => ({
      dataset,
      figures: await api.evaluate(id, { dataset, ...givenNumbers(options) }, signal),
    }),
  );
  const text = bound("dataset");
  const upload = useKept(`evaluate/${id}/upload`, textUpload(text.onInput)).value;
  const choose = (dataset: string) => {
    upload.forget();
    text.onInput(dataset);
  };
  return (
    <Card title={t().evaluation}>
      <form class="sampling evaluating" onSubmit={onSubmit}>
        <SelectControl
          {...text}
          label={t().textToScore}
          options={[["", t().chooseText], ...datasetOptions()]}
          onInput={choose}
        >
          <UploadButton {...{ config, upload }} label={t().uploadToScore} />
        </SelectControl>
        <TextControl {...bound("seq_len")} placeholder={String(request.seq_len)} inputMode="numeric" />
        <TextControl
          {...bound("stride")}
          placeholder={bound("seq_len").value || String(request.seq_len)}
          inputMode="numeric"
        />
        {buttons("chart", t().evaluate, !text.value || upload.obstacle !== undefined)}
      </form>
      <UploadStatus upload={upload} />
      {upload.state.value.file && <ReadingOptions upload={upload} />}
      {failure}
      <div class="stack evaluated" aria-live="polite">
        {result && <Figures model={model} {...result} />}
      </div>
    </Card>
  );
}
