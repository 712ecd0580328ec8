import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { repeat } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Dataset, Message, Request } from "../api/types.ts";
import { bytes } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { route } from "../shell/router.ts";
import type { Option } from "../ui/Control.tsx";
import { Upload } from "./upload.ts";

const REFRESH_MS = 20_000;

/** The server's texts, which every screen shows by name. */
export const datasets = signal<Dataset[]>([]);

const changes = signal(0);
export const reloadDatasets = () => changes.value++;

export function useDatasetPoll(): void {
  useEffect(() => {
    return repeat(async (signal) => {
      const answer = await api.datasets(signal);
      if (!signal.aborted) datasets.value = answer.datasets;
      return REFRESH_MS;
    });
  }, [changes.value, route.value.section, route.value.id]);
}

/** An upload that stores a text, and then gives its id to `choose`. */
export function textUpload(choose: (id: string) => void): Upload {
  return new Upload(async (file, options, sending) => {
    choose((await api.addDataset(file, options, sending)).dataset_id);
    reloadDatasets();
  });
}

export const datasetOf = (id?: string | null) => datasets.value.find((dataset) => dataset.dataset_id === id);

/** A text's name, with the start of its id if another has the same name. One that is not stored has only its id. */
export function textName(id?: string | null): string {
  if (!id) return t().builtInSample;
  const name = datasetOf(id)?.name;
  const isShared = datasets.value.some((other) => other.name === name && other.dataset_id !== id);
  return name ? t().ownName(name) + (isShared ? ` (${id.slice(0, 6)})` : "") : id;
}

export function datasetOptions(): Option[] {
  return datasets.value.map(({ dataset_id: id, damaged, bytes: size }) => [
    id,
    `${textName(id)} · ${damaged ? t().damaged : bytes(size)}`,
  ]);
}

/** What the upload took, less a closing "Held out: nothing", since a run may hold some out. */
export function contentsOf({ summary_message: summary }: Dataset): Message | string {
  const { first = summary, second } = summary.arguments;
  return typeof second === "object" && second.code === "nothing_held_out" ? first : summary;
}

/** Equal for two requests only if they validate on the same text. */
export function validationTextOf({ dataset, validation_dataset, validation_fraction, eval_tokens }: Request): string {
  return JSON.stringify([validation_dataset ?? [dataset, validation_fraction], eval_tokens]);
}
