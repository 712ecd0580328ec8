import { api, downloads } from "../api/routes.ts";
import type { Model } from "../api/types.ts";
import { continueFrom } from "../form/draft.ts";
import { t } from "../i18n/index.ts";
import { untick } from "../list/useList.ts";
import { Button } from "../ui/Button.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { DownloadButton } from "../ui/DownloadButton.tsx";
import { Identity, titleOf } from "./model.tsx";

interface Props {
  model: Model;
  /** Icons alone, for a row of a list. */
  compact?: boolean;
  onDeleted(): void;
}

export function ModelActions({ model, compact, onDeleted }: Props) {
  const id = model.model_id;
  const remove = async () => {
    await api.deleteModel(id);
    untick("models", [id]);
    onDeleted();
  };
  return (
    <>
      {!model.damaged && (
        <>
          <Button
            icon="plus"
            compact={compact}
            label={t().trainFurther}
            onClick={() => continueFrom(id, model.request)}
          />
          <DownloadButton file={downloads.model(id)} compact={compact} label={t().download} />
          {!compact && <DownloadButton file={downloads.transformers(id)} label={t().exportModel} />}
        </>
      )}
      <ConfirmButton
        icon="trash"
        compact={compact}
        label={t().delete}
        question={t().deleteQuestion(titleOf(model))}
        consequence={t().deleteModelConsequence}
        action={remove}
      >
        <p class="identity">
          {id}
          <Identity model={model} />
        </p>
      </ConfirmButton>
    </>
  );
}
