import { useAction, useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import { bytes, loss, moment, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { RequestCard } from "../jobs/job.tsx";
import { go } from "../shell/router.ts";
import { Failure, Figure, Notice, PageHead, Pending } from "../ui/states.tsx";
import { ModelActions, titleOf } from "./ModelActions.tsx";
import { Prompt } from "./Prompt.tsx";

export function ModelPage({ config, id }: { config: Config; id: string }) {
  const { data: model, error } = useResource(
    (signal) => api.model(id, signal),
    () => undefined,
  );
  const saving = useAction();
  const back = { href: "#/models", label: t().models };
  if (!model) {
    return (
      <>
        <PageHead title={id} back={back} />
        <Pending error={error} />
      </>
    );
  }
  const lede = (
    <>
      {model.name && `${id} · `}
      {moment(model.created_at)}
      {model.job_id && (
        <>
          {" · "}
          <a href={`#/jobs/${model.job_id}`}>{t().itsJob}</a>
        </>
      )}
    </>
  );
  return (
    <>
      <PageHead title={titleOf(model)} {...{ back, lede }}>
        <ModelActions {...{ model, saving }} onDeleted={() => go("#/models")} />
      </PageHead>
      <Failure error={saving.error} />
      {model.damaged ? (
        <Notice tone="bad">{t().damagedHint}</Notice>
      ) : (
        <>
          <dl class="card figures">
            <Figure label={t().parameters}>{whole(model.parameters)}</Figure>
            <Figure label={t().vocabularySize}>{whole(model.vocab_size)}</Figure>
            <Figure label={t().steps}>{whole(model.steps)}</Figure>
            <Figure label={t().validationLoss}>{loss(model.validation_loss)}</Figure>
            <Figure label={t().size}>{bytes(model.bytes)}</Figure>
          </dl>
          <Prompt {...{ config, id }} title={t().generateText} />
          <RequestCard request={model.request} />
        </>
      )}
    </>
  );
}
