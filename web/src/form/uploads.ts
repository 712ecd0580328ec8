import { t } from "../i18n/index.ts";
import { textUpload } from "../text/datasets.ts";
import { setField } from "./draft.ts";

/** The form's two files, by the field that each fills. */
export const uploads = {
  dataset: textUpload((id) => setField("dataset", id)),
  validation_dataset: textUpload((id) => setField("validation_dataset", id)),
};

/** Why a file that the user gave the form is not what a run would read. */
export function uploadObstacle(): string | undefined {
  const obstacle = uploads.dataset.obstacle ?? uploads.validation_dataset.obstacle;
  return obstacle && t().offUpload[obstacle];
}
