import { computed, effect, signal } from "@preact/signals";
import { ApiError, type Query } from "../api/client.ts";
import { api } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import { bytes } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { setField } from "./draft.ts";

interface Upload {
  /** The last file sent. It is kept, to be sent again with other options. */
  file?: File;
  /** The share of the file that has been sent, while the upload lasts. */
  share?: number;
  error?: ApiError;
}

// This state is outside any component, so that an upload goes on while the user looks at another screen.
export const upload = signal<Upload>({});
export const isUploading = computed(() => upload.value.share !== undefined);
let running: AbortController | undefined;

effect(() => {
  const warn = (event: Event) => event.preventDefault();
  if (isUploading.value) addEventListener("beforeunload", warn);
  return () => removeEventListener("beforeunload", warn);
});

export function cancelUpload(): void {
  running?.abort();
  upload.value = {};
}

/** Sends a file, and makes it the form's dataset. `reading` is the encoding, text field and delimiter. */
export async function startUpload(config: Config, files: File[], reading: Query): Promise<void> {
  const [file] = files;
  if (!file) return;
  cancelUpload();
  running = new AbortController();
  const { signal } = running;
  const limit = config.limits.upload_bytes;
  const show = (share: number) => {
    upload.value = { file, share };
  };
  try {
    if (files.length > 1) throw new Error(t().oneFile);
    if (file.size > limit) throw new Error(t().tooLarge(file.name, bytes(limit)));
    show(0);
    setField("dataset", (await api.addDataset(file, reading, signal, show)).dataset_id);
    upload.value = { file };
  } catch (cause) {
    if (!signal.aborted) upload.value = { file: upload.value.file, error: ApiError.from(cause) };
  }
}
