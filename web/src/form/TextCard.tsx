import { useState } from "preact/hooks";
import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config, Dataset, Message } from "../api/types.ts";
import { bytes, percent } from "../i18n/format.ts";
import { t, translate } from "../i18n/index.ts";
import { Button } from "../ui/Button.tsx";
import { Control, TextControl } from "../ui/Control.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Card, Failure, Verbatim } from "../ui/states.tsx";
import { draft, setField } from "./draft.ts";
import { cancelUpload, isUploading, startUpload, upload } from "./upload.ts";

const READING = { encoding: "UTF-8", text_field: "text", delimiter: "," };

function Progress() {
  const { file, share = 0 } = upload.value;
  return (
    <div class="dropzone sending">
      <div>
        <strong>{file?.name}</strong>
        <progress value={share < 1 ? share : undefined} aria-label={t().uploading} />
        <small>{share < 1 ? `${t().uploading} ${percent(share)}` : t().reading}</small>
      </div>
      <Button onClick={cancelUpload}>{t().cancel}</Button>
    </div>
  );
}

/** A file input that lies unseen over its label, so that the browser itself handles clicks, keys and drops. */
function DropZone({ onFiles }: { onFiles(files: File[]): void }) {
  const [isOver, setOver] = useState(false);
  return (
    <label class={isOver ? "dropzone over" : "dropzone"}>
      <input
        type="file"
        title=""
        onDragEnter={() => setOver(true)}
        onDragLeave={() => setOver(false)}
        onDrop={(event) => {
          event.preventDefault();
          onFiles([...(event.dataTransfer?.files ?? [])]);
          setOver(false);
        }}
        onChange={({ currentTarget }) => {
          onFiles([...(currentTarget.files ?? [])]);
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

function Uploader({ config }: { config: Config }) {
  const [reading, setReading] = useState<Record<string, string>>({});
  const { file, error } = upload.value;
  const send = (files: File[]) => startUpload(config, files, reading);
  return (
    <>
      {isUploading.value ? <Progress /> : <DropZone onFiles={send} />}
      <Failure error={error} />
      <details class="minor" open={(file && error?.status === 422) || undefined}>
        <summary>
          <Icon name="chevron" />
          {t().readingOptions}
        </summary>
        <div class="grid three">
          {Object.entries(READING).map(([name, placeholder]) => (
            <TextControl
              key={name}
              {...{ name, placeholder }}
              label={t().options[name] ?? name}
              value={reading[name] ?? ""}
              onInput={(text) => setReading({ ...reading, [name]: text })}
            />
          ))}
        </div>
        {file && !isUploading.value && (
          <Button icon="upload" onClick={() => send([file])}>
            {t().readAgain(file.name)}
          </Button>
        )}
      </details>
    </>
  );
}

/** The dataset's summary, less a closing "Held out: nothing", since the run that is being set up may hold some out. */
function contentsOf({ summary_message: summary }: Dataset): Message | string {
  const { first = summary, second } = summary.arguments;
  return typeof second === "object" && second.code === "nothing_held_out" ? first : summary;
}

/** The stored datasets, and the chosen id even if it is not one of them, since it is what would be sent. */
function DatasetOptions({ datasets, id }: { datasets: Dataset[]; id: string }) {
  return (
    <>
      {id !== "" && !datasets.some((dataset) => dataset.dataset_id === id) && <option value={id}>{id}</option>}
      {datasets.map(({ dataset_id, name, damaged, bytes: size }) => (
        <option key={dataset_id} value={dataset_id}>
          {name || dataset_id} · {damaged ? t().damaged : bytes(size)}
        </option>
      ))}
    </>
  );
}

function ValidationControl({ datasets, fault }: { datasets: Dataset[]; fault?: Message }) {
  const name = "validation_dataset";
  const id = draft.value[name] ?? "";
  const [label = name, help] = t().fields[name] ?? [];
  return (
    <Control {...{ label, help }} fault={fault && translate(fault)}>
      {(attributes) => (
        <select {...attributes} name={name} value={id} onChange={(event) => setField(name, event.currentTarget.value)}>
          <option value="">{t().heldOutPart}</option>
          <DatasetOptions {...{ datasets, id }} />
        </select>
      )}
    </Control>
  );
}

export function TextCard({ config, faults }: { config: Config; faults: Record<string, Message> }) {
  const id = draft.value.dataset ?? "";
  // An upload that has just ended is not in the last list, so the list is asked for again with each new id.
  const list = useResource(
    async (signal) => ({ ...(await api.datasets(signal)), askedFor: id }),
    () => undefined,
    id,
  );
  const datasets = list.data?.datasets ?? [];
  const chosen = datasets.find((dataset) => dataset.dataset_id === id);
  const isMissing = id !== "" && !chosen && list.data?.askedFor === id;
  const fault = faults.dataset ?? (isMissing ? t().datasetMissing : chosen?.damaged && chosen.summary_message);
  const remove = async () => {
    await api.deleteDataset(id);
    setField("dataset", "");
  };
  return (
    <Card title={t().trainingText}>
      <Control
        label={t().dataset}
        fault={fault ? translate(fault) : undefined}
        help={chosen && translate(contentsOf(chosen))}
      >
        {(attributes) => (
          <div class="box">
            <select
              {...attributes}
              name="dataset"
              value={id}
              onChange={(event) => setField("dataset", event.currentTarget.value)}
            >
              <option value="">{t().builtInSample}</option>
              <DatasetOptions {...{ datasets, id }} />
            </select>
            {chosen && (
              <ConfirmButton
                compact
                icon="trash"
                label={t().delete}
                question={t().deleteQuestion(chosen.name || id)}
                consequence={t().deleteDatasetConsequence}
                action={remove}
              />
            )}
          </div>
        )}
      </Control>
      {chosen && !chosen.damaged && <Verbatim label={t().preview}>{chosen.preview}</Verbatim>}
      <Uploader config={config} />
      <ValidationControl datasets={datasets} fault={faults.validation_dataset} />
    </Card>
  );
}
