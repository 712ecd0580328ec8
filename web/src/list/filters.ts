import type { Request } from "../api/types.ts";
import { t } from "../i18n/index.ts";
import { datasets, textName } from "../text/datasets.ts";
import type { Option } from "../ui/Control.tsx";
import type { Filter } from "./useList.ts";

const SAMPLE = "sample";

/** By the text that a job or a model was trained on. */
export const byText: Filter<{ request: Request }> = {
  options: () => [
    [SAMPLE, t().builtInSample],
    ...datasets.value.map(({ dataset_id }): Option => [dataset_id, textName(dataset_id)]),
  ],
  valueOf: ({ request }) => request.dataset ?? SAMPLE,
};
