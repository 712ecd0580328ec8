import type { Action } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Model } from "../api/types.ts";
import { continueFrom } from "../form/draft.ts";
import { t } from "../i18n/index.ts";
import { Button } from "../ui/Button.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";

export const titleOf = (model: Model) => model.name || model.model_id;

interface Props {
  model: Model;
  /** Icons alone, for a row of a list. */
  compact?: boolean;
  /** Holds the failure of a download. */
  saving: Action;
  onDeleted(): void;
}

export function ModelActions({ model, compact, saving, onDeleted }: Props) {
  const id = model.model_id;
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
          <Button
            icon="download"
            compact={compact}
            label={t().download}
            busy={saving.busy}
            onClick={() => saving.run(() => api.saveModel(id))}
          />
          {!compact && (
            <Button icon="download" label={t().exportModel} onClick={() => saving.run(() => api.exportModel(id))} />
          )}
        </>
      )}
      <ConfirmButton
        icon="trash"
        compact={compact}
        label={t().delete}
        question={t().deleteQuestion(titleOf(model))}
        consequence={t().deleteModelConsequence}
        action={() => api.deleteModel(id).then(onDeleted)}
      />
    </>
  );
}
