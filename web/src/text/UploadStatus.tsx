import type { ComponentChildren } from "preact";
import type { Config } from "../api/types.ts";
import { percent } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { chooseFile } from "../shell/files.ts";
import { Button } from "../ui/Button.tsx";
import { TextControl } from "../ui/Control.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Failure } from "../ui/states.tsx";
import { asksFor } from "./faults.ts";
import type { Upload } from "./upload.ts";

const READING = { encoding: "UTF-8", text_field: "text", delimiter: "," };

export function UploadButton({ config, upload, label }: { config: Config; upload: Upload; label: string }) {
  return (
    <Button compact icon="upload" label={label} onClick={() => chooseFile((files) => upload.give(config, files))} />
  );
}

/** How far an upload is, or why its file was refused. The children are further ways out of a refusal. */
export function UploadStatus({ upload, children }: { upload: Upload; children?: ComponentChildren }) {
  const { file, share, error } = upload.state.value;
  if (share === undefined) {
    return (
      <Failure error={error}>
        <div class="actions">
          {children}
          <Button label={t().withoutFile} onClick={() => upload.forget()} />
        </div>
      </Failure>
    );
  }
  return (
    <div class="dropzone sending">
      <div>
        <strong>{file?.name}</strong>
        <progress value={share < 1 ? share : undefined} aria-label={t().uploading} />
        <small>{share < 1 ? `${t().uploading} ${percent(share)}` : t().reading}</small>
      </div>
      <Button onClick={() => upload.forget()}>{t().cancel}</Button>
    </div>
  );
}

export function ReadingOptions({ upload }: { upload: Upload }) {
  const { file, options, sent, error } = upload.state.value;
  const isInUse = Object.keys(sent ?? {}).length > 0 || upload.obstacle === "unread";
  return (
    <details class="minor" open={(file && (error?.status === 422 || isInUse)) || undefined}>
      <summary>
        <Icon name="chevron" />
        {file ? t().howToRead(file.name) : t().readingOptions}
      </summary>
      <div class="grid three">
        {Object.entries(READING).map(([name, placeholder]) => (
          <TextControl
            key={name}
            {...{ name, placeholder }}
            value={options[name] ?? ""}
            fault={asksFor(name, error)}
            onInput={(text) => upload.setOption(name, text)}
          />
        ))}
      </div>
      {file && <Button icon="upload" label={t().readAgain(file.name)} onClick={() => upload.send(file, options)} />}
    </details>
  );
}
