import type { Model } from "../api/types.ts";
import { loss, moment, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { Parent, summaryOf } from "../jobs/request.tsx";

export const titleOf = (model: Model) => model.name || model.model_id;

/** Marks a model that is not simply the end of a job here. Its id says which kind it is. */
export function Origin({ model: { model_id: id, steps } }: { model: Model }) {
  if (id.endsWith("-imported")) return <span class="badge idle">{t().imported}</span>;
  return /-step\d+$/.test(id) ? <span class="badge good">{t().bestOfRun(whole(steps))}</span> : null;
}

/** All that tells a model from another of the same name, in small print. */
export function Identity({ model, factsClass }: { model: Model; factsClass?: string }) {
  if (model.damaged) return <small>{t().damaged}</small>;
  return (
    <>
      <small>
        {summaryOf(model.request)} <Parent id={model.base_model_id} />
      </small>
      <small class={factsClass}>
        {moment(model.created_at)} · {t().figures.validation_loss} {loss(model.validation_loss)}
      </small>
    </>
  );
}
