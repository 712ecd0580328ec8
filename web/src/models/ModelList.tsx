import { api } from "../api/routes.ts";
import type { Config, Model } from "../api/types.ts";
import { bytes, compact, loss, moment, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { summaryOf } from "../jobs/request.tsx";
import { byText } from "../list/filters.ts";
import { ListView } from "../list/ListView.tsx";
import { TickActions } from "../list/ticks.tsx";
import { type ListKind, useList } from "../list/useList.ts";
import { useOnChange } from "../shell/useOnChange.ts";
import { PageHead } from "../ui/states.tsx";
import { ImportButton, ImportStatus, imported } from "./Import.tsx";
import { ModelActions } from "./ModelActions.tsx";
import { Identity, Origin, titleOf } from "./model.tsx";

const MODELS: ListKind<Model> = {
  name: "models",
  load: (query, signal) => api.models(query, signal).then(({ models, total }) => ({ items: models, total })),
  pause: () => 5000,
  remove: api.deleteModel,
  idOf: (model) => model.model_id,
  titleOf,
  wordsOf: (model) => [model.model_id, model.name, model.job_id, model.base_model_id, summaryOf(model.request)],
  filters: { text: byText },
  orders: {
    name: titleOf,
    validation_loss: (model) => model.validation_loss,
    steps: (model) => -model.steps,
    size: (model) => -model.bytes,
  },
};

export function ModelList({ config }: { config: Config }) {
  const list = useList(MODELS);
  useOnChange(imported.value, list.reload);
  const isEmpty = list.data?.total === 0 && !list.isArranged;
  const cells = (model: Model) => (
    <>
      <th scope="row">
        <a href={`#/models/${model.model_id}`}>{titleOf(model)}</a>{" "}
        {model.name && <small class="id">{model.model_id}</small>} <Origin model={model} />
        <Identity model={model} factsClass="until-desk" />
      </th>
      <td class="number from-tablet">{compact(model.damaged ? null : model.parameters)}</td>
      <td class="number from-desk">{whole(model.damaged ? null : model.steps)}</td>
      <td class="number from-desk">{loss(model.validation_loss)}</td>
      <td class="number from-tablet">{bytes(model.bytes)}</td>
      <td class="number muted from-desk">{moment(model.created_at)}</td>
      <td class="from-tablet">
        <div class="row-actions">
          <ModelActions compact model={model} onDeleted={list.reload} />
        </div>
      </td>
    </>
  );
  return (
    <>
      <PageHead title={t().models} lede={!isEmpty && t().modelsLede}>
        <ImportButton config={config} />
        {!isEmpty && <TickActions list={list} consequence={t().deleteModelConsequence} />}
      </PageHead>
      <ImportStatus />
      <ListView
        {...{ list, cells }}
        empty={{ icon: "spike", title: t().noModels, hint: t().noModelsHint }}
        head={
          <>
            <th scope="col">{t().model}</th>
            <th class="number from-tablet">{t().parameters}</th>
            <th class="number from-desk">{t().steps}</th>
            <th class="number from-desk">{t().figures.validation_loss}</th>
            <th class="number from-tablet">{t().size}</th>
            <th class="number from-desk">{t().created}</th>
            <td class="from-tablet" />
          </>
        }
      />
    </>
  );
}
