import { useRef } from "preact/hooks";
import { type Action, useAction, useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Model } from "../api/types.ts";
import { bytes, compact, loss, moment, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { summaryOf } from "../jobs/job.tsx";
import { Button } from "../ui/Button.tsx";
import { PagedTable, shownPage } from "../ui/PagedTable.tsx";
import { Failure, PageHead } from "../ui/states.tsx";
import { ModelActions, titleOf } from "./ModelActions.tsx";

function Row({ model, onDeleted }: { model: Model; onDeleted(): void }) {
  const saving = useAction();
  return (
    <tr>
      <th scope="row">
        <a href={`#/models/${model.model_id}`}>{titleOf(model)}</a>
        <small>{model.damaged ? t().damaged : summaryOf(model.request)}</small>
        <Failure error={saving.error} />
      </th>
      <td class="number from-tablet">{compact(model.damaged ? null : model.parameters)}</td>
      <td class="number from-desk">{whole(model.damaged ? null : model.steps)}</td>
      <td class="number from-tablet">{loss(model.validation_loss)}</td>
      <td class="number from-desk">{bytes(model.bytes)}</td>
      <td class="number muted from-desk">{moment(model.created_at)}</td>
      <td>
        <div class="row-actions">
          <ModelActions compact {...{ model, saving, onDeleted }} />
        </div>
      </td>
    </tr>
  );
}

function ImportButton({ importing, onImported }: { importing: Action; onImported(): void }) {
  const chooser = useRef<HTMLInputElement>(null);
  return (
    <>
      <input
        ref={chooser}
        type="file"
        accept=".tar"
        hidden
        onChange={({ currentTarget }) => {
          const file = currentTarget.files?.[0];
          if (file) importing.run(() => api.importModel(file).then(onImported));
          currentTarget.value = "";
        }}
      />
      <Button icon="upload" label={t().importModel} busy={importing.busy} onClick={() => chooser.current?.click()} />
    </>
  );
}

export function ModelList() {
  const page = shownPage();
  const list = useResource(
    (signal) => api.models(page, signal),
    () => 5000,
    String(page.offset),
  );
  const importing = useAction();
  const { data } = list;
  return (
    <>
      <PageHead title={t().models} lede={data?.total ? t().modelsLede : undefined}>
        <ImportButton importing={importing} onImported={list.reload} />
      </PageHead>
      <Failure error={importing.error} />
      <PagedTable list={list} empty={{ icon: "spike", title: t().noModels, hint: t().noModelsHint }}>
        <thead>
          <tr>
            <th>{t().model}</th>
            <th class="number from-tablet">{t().parameters}</th>
            <th class="number from-desk">{t().steps}</th>
            <th class="number from-tablet">{t().validationLoss}</th>
            <th class="number from-desk">{t().size}</th>
            <th class="number from-desk">{t().created}</th>
            <th>
              <span class="unseen">{t().actions}</span>
            </th>
          </tr>
        </thead>
        <tbody>
          {data?.models.map((model) => (
            <Row key={model.model_id} model={model} onDeleted={list.reload} />
          ))}
        </tbody>
      </PagedTable>
    </>
  );
}
