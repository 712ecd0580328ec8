import { signal } from "@preact/signals";
import { ApiError } from "../api/error.ts";
import { type Download, download } from "../api/files.ts";
import { t, translate } from "../i18n/index.ts";
import { Button } from "./Button.tsx";
import { Notice } from "./states.tsx";

// By file name. This state is outside any component, because a download goes on when the user leaves its screen.
const states = signal<Record<string, "running" | ApiError | undefined>>({});

function setState(fileName: string, state?: "running" | ApiError): void {
  states.value = { ...states.value, [fileName]: state };
}

export function DownloadButton({ file, label, compact }: { file: Download; label: string; compact?: boolean }) {
  const busy = states.value[file.fileName] === "running";
  const save = async () => {
    if (busy) return;
    setState(file.fileName, "running");
    setState(file.fileName, await download(file).then(() => undefined, ApiError.from));
  };
  return <Button icon="download" {...{ label, compact, busy }} onClick={save} />;
}

export function DownloadFailures() {
  return Object.entries(states.value).map(
    ([fileName, state]) =>
      state instanceof ApiError && (
        <Notice key={fileName} tone="bad" onClose={() => setState(fileName)}>
          <strong>{t().notSaved(fileName)}</strong> {translate(state)}
        </Notice>
      ),
  );
}
