import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import { bytes, loss, moment, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { Parent, RequestCard } from "../jobs/request.tsx";
import { addressOf, go, lastAddress } from "../shell/router.ts";
import { textName } from "../text/datasets.ts";
import { Figure, Notice, PageHead, Pending } from "../ui/states.tsx";
import { EvaluateCard } from "./EvaluateCard.tsx";
import { ModelActions } from "./ModelActions.tsx";
import { Origin, titleOf } from "./model.tsx";
import { Prompt } from "./Prompt.tsx";

export function ModelPage({ config, id }: { config: Config; id: string }) {
  // A model never changes, but it may be deleted.
  const { data: model, error } = useResource(
    (signal) => api.model(id, signal),
    () => 10_000,
  );
  if (!model) {
    return (
      <>
        <PageHead title={id} back="models" />
        <Pending error={error} />
      </>
    );
  }
  const facts = [model.name && id, !model.damaged && textName(model.request.dataset), moment(model.created_at)];
  const lede = (
    <>
      {facts.filter(Boolean).join(" · ")}
      {model.job_id && (
        <>
          {" · "}
          <a href={addressOf(model.job_id)}>{t().itsJob}</a>
        </>
      )}{" "}
      <Parent id={model.base_model_id} />
    </>
  );
  return (
    <>
      <PageHead title={titleOf(model)} back="models" badge={<Origin model={model} />} lede={lede}>
        <ModelActions model={model} onDeleted={() => go(lastAddress("models"))} />
      </PageHead>
      {model.changed_files.length > 0 && <Notice tone="warn">{t().editedFiles(model.changed_files.join(", "))}</Notice>}
      {model.damaged ? (
        <Notice tone="bad">{t().damagedHint}</Notice>
      ) : (
        <>
          <dl class="card figures">
            <Figure label={t().parameters}>{whole(model.parameters)}</Figure>
            <Figure label={t().vocabularySize}>{whole(model.vocab_size)}</Figure>
            <Figure label={t().steps}>{whole(model.steps)}</Figure>
            <Figure label={t().figures.validation_loss}>{loss(model.validation_loss)}</Figure>
            <Figure label={t().size}>{bytes(model.bytes)}</Figure>
          </dl>
          <Prompt {...{ config, id }} title={t().generateText} />
          <EvaluateCard {...{ config, model }} />
          <RequestCard request={model.request} />
        </>
      )}
    </>
  );
}
