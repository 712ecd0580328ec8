import { signal } from "@preact/signals";
import { api } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import { t } from "../i18n/index.ts";
import { chooseFile } from "../shell/files.ts";
import { addressOf } from "../shell/router.ts";
import { UploadStatus } from "../text/UploadStatus.tsx";
import { Upload } from "../text/upload.ts";
import { Button } from "../ui/Button.tsx";
import { Notice } from "../ui/states.tsx";

/** The id of the last model that was imported, until the user puts its notice away. */
export const imported = signal<string | undefined>(undefined);

function clear(): void {
  imported.value = undefined;
}

const upload = new Upload(async (file, options, sending) => {
  clear();
  imported.value = (await api.importModel(file, options, sending)).model_id;
});

export function ImportButton({ config }: { config: Config }) {
  return (
    <Button
      icon="upload"
      label={t().importModel}
      onClick={() => chooseFile((files) => upload.give(config, files), ".tar")}
    />
  );
}

export function ImportStatus() {
  const { file, error } = upload.state.value;
  return (
    <>
      <UploadStatus upload={upload}>
        {file && error?.code === "import_digest_differs" && (
          <Button label={t().importEdited} onClick={() => upload.send(file, { edited: "true" })} />
        )}
      </UploadStatus>
      {imported.value && (
        <Notice tone="info" onClose={clear}>
          {t().importedAs}{" "}
          <a href={addressOf(imported.value)} onClick={clear}>
            {imported.value}
          </a>
        </Notice>
      )}
    </>
  );
}
