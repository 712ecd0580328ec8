import { useEffect, useState } from "preact/hooks";
import { api } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import { t, translate } from "../i18n/index.ts";
import { contentsOf, datasetOf, datasetOptions, reloadDatasets, textName } from "../text/datasets.ts";
import { ReadingOptions, UploadButton, UploadStatus } from "../text/UploadStatus.tsx";
import { SelectControl } from "../ui/Control.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Card, Verbatim } from "../ui/states.tsx";
import { draft, hasBase, setField } from "./draft.ts";
import type { Faults } from "./faults.ts";
import { uploads } from "./uploads.ts";

/**
 * A file input that lies unseen over its label, so that the browser itself handles clicks and keys. A file may be
 * dropped anywhere on the screen: one that missed the zone would otherwise leave the form on its old text. One that
 * is dropped on the validation text's controls is the text to validate on.
 */
function DropZone({ config }: { config: Config }) {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const take = (event: DragEvent) => {
      const isValidation = event.target instanceof Element && event.target.closest(".validation");
      uploads[isValidation ? "validation_dataset" : "dataset"].give(config, [...(event.dataTransfer?.files ?? [])]);
      setOver(false);
    };
    addEventListener("drop", take);
    return () => removeEventListener("drop", take);
  }, [config]);
  return (
    <label class={isOver ? "dropzone over" : "dropzone"} hidden={uploads.dataset.obstacle === "sending"}>
      <input
        type="file"
        title=""
        onDragEnter={() => setOver(true)}
        onDragLeave={() => setOver(false)}
        onChange={({ currentTarget }) => {
          uploads.dataset.give(config, [...(currentTarget.files ?? [])]);
          currentTarget.value = "";
        }}
      />
      <Icon name="upload" />
      <div>
        <strong>{t().dropFile}</strong>
        <small>{t().formats}</small>
      </div>
    </label>
  );
}

/** The properties of the list that chooses one of the two texts. `none` says what having no choice means. */
function choiceOf(name: keyof typeof uploads, none: string, faults: Faults) {
  const value = draft.value[name] ?? "";
  const chosen = datasetOf(value);
  return {
    name,
    value,
    options: [["", none] as [string, string], ...datasetOptions()],
    fault: faults[name],
    help: chosen ? translate(contentsOf(chosen)) : t().fields[name]?.[1],
    onInput(id: string) {
      uploads[name].forget();
      setField(name, id);
    },
  };
}

export function TextCard({ config, faults }: { config: Config; faults: Faults }) {
  const training = choiceOf("dataset", hasBase() ? t().baseText : t().builtInSample, faults);
  const validation = choiceOf("validation_dataset", hasBase() ? t().baseValidation : t().heldOutPart, faults);
  const chosen = datasetOf(training.value);
  const remove = async () => {
    await api.deleteDataset(training.value);
    training.onInput("");
    reloadDatasets();
  };
  return (
    <Card title={t().trainingText}>
      <SelectControl {...training}>
        {chosen && (
          <ConfirmButton
            compact
            icon="trash"
            label={t().delete}
            question={t().deleteQuestion(textName(training.value))}
            consequence={t().deleteDatasetConsequence}
            action={remove}
          />
        )}
      </SelectControl>
      {chosen && !chosen.damaged && <Verbatim label={t().preview}>{chosen.preview}</Verbatim>}
      <DropZone config={config} />
      <UploadStatus upload={uploads.dataset} />
      <ReadingOptions upload={uploads.dataset} />
      <div class="stack validation">
        <SelectControl {...validation}>
          <UploadButton config={config} upload={uploads.validation_dataset} label={t().uploadValidation} />
        </SelectControl>
        <UploadStatus upload={uploads.validation_dataset} />
        {uploads.validation_dataset.state.value.file && <ReadingOptions upload={uploads.validation_dataset} />}
      </div>
    </Card>
  );
}
