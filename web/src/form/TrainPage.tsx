import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { ApiError } from "../api/client.ts";
import { useAction } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config, Field, Remedy } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { CapacityPanel } from "../capacity/CapacityPanel.tsx";
import { type CapacityState, useCapacity } from "../capacity/useCapacity.ts";
import { WhatIf } from "../capacity/WhatIf.tsx";
import { mib } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { go, route } from "../shell/router.ts";
import { Button, CopyButton } from "../ui/Button.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Segments } from "../ui/Segments.tsx";
import { Card, Failure, Notice, PageHead } from "../ui/states.tsx";
import { CommandButton } from "./CommandDialog.tsx";
import {
  applies,
  asDraft,
  draft,
  isChanged,
  layout,
  linkTo,
  openLink,
  requestOf,
  setDraft,
  setField,
} from "./draft.ts";
import { FieldControl } from "./FieldControl.tsx";
import { TextCard } from "./TextCard.tsx";
import { TokenizerControl } from "./TokenizerControl.tsx";
import { isUploading } from "./upload.ts";

function Presets({ config, request }: { config: Config; request: Values }) {
  const names = Object.keys(config.presets);
  const fieldsOf = (name: string) => config.presets[name] ?? {};
  const values: Values = { ...config.defaults, ...request };
  const isMatch = (name: string) =>
    Object.entries(fieldsOf(name)).every(
      ([field, value]) => !applies(field, values.architecture) || values[field] === value,
    );
  const chosen = names.find(isMatch);
  // Not every preset fills the same fields, so the values of the last one are taken out first.
  const choose = (name: string) => {
    const others = Object.entries(draft.value).filter(([field]) => !(chosen && field in fieldsOf(chosen)));
    setDraft({ ...Object.fromEntries(others), ...asDraft(fieldsOf(name)) });
  };
  return (
    <div class="actions">
      <Segments label={t().presets} options={names} chosen={chosen} onChoose={choose} />
      <Button kind="quiet" onClick={() => setDraft({})}>
        {t().reset}
      </Button>
    </div>
  );
}

/** Why the launch button is off. The report of an imagined card never turns it off. */
function obstacle({ report, error }: CapacityState): string | undefined {
  if (report?.fits === false) return t().offOverflow(mib(report.required_mb), mib(report.available_mb));
  if (error?.status === 422) return t().offInvalid;
  return isUploading.value ? t().offUploading : undefined;
}

/** Takes the values that a shared link carries, and says if it carried anything else. */
function LinkReader({ config }: { config: Config }) {
  const [unknownNames, setUnknownNames] = useState<string[]>([]);
  const { query } = route.value;
  useLayoutEffect(() => {
    if (query.size > 0) setUnknownNames(openLink(config, query));
  }, [query]);
  return unknownNames.length > 0 ? <Notice tone="warn">{t().unknownInLink(unknownNames.join(", "))}</Notice> : null;
}

export function TrainPage({ config }: { config: Config }) {
  const request = requestOf(config);
  const capacity = useCapacity(request);
  const launch = useAction();
  const form = useRef<HTMLFormElement>(null);
  const fold = useRef<HTMLDetailsElement>(null);
  useEffect(launch.dismiss, [JSON.stringify(request)]);

  const { primary, more } = layout(config);
  const changed = more.filter((field) => isChanged(config, field));
  const faults = { ...launch.error?.fields, ...capacity.error?.fields };
  const hasFoldedFault = more.some(({ name }) => name in faults);
  useEffect(() => {
    if (hasFoldedFault && fold.current) fold.current.open = true;
  }, [hasFoldedFault]);

  const start = async () => {
    try {
      const job = await api.launch(request);
      // A launch can wait for its turn on the device, and the user may have gone elsewhere.
      if (form.current) go(`#/jobs/${job.job_id}`);
    } catch (cause) {
      if (cause instanceof ApiError && cause.capacity) capacity.adopt(cause.capacity);
      throw cause;
    }
  };
  const takeRemedy = ({ field, value }: Remedy) => {
    setField(field, String(value));
    const input = form.current?.querySelector<HTMLElement>(`[name="${field}"]`);
    if (input && fold.current?.contains(input)) fold.current.open = true;
    input?.focus();
  };
  const control = (field: Field) => {
    const props = { config, field, fault: faults[field.name] };
    return field.name === "tokenizer" ? (
      <TokenizerControl key={field.name} {...props} onFetched={capacity.refresh} />
    ) : (
      <FieldControl key={field.name} {...props} />
    );
  };
  const reason = obstacle(capacity);
  // Memory has been freed since the launch was refused.
  const isOutdated = launch.error?.capacity && capacity.report?.fits;

  return (
    <>
      <PageHead title={t().newRun} lede={t().promise}>
        <CommandButton {...{ config, request }} />
        <CopyButton icon="link" text={linkTo(request)}>
          {t().copyLink}
        </CopyButton>
      </PageHead>
      <LinkReader config={config} />
      <div class="columns">
        {/* Enter in a field launches nothing: a run takes a GPU, so it takes a press of the button. */}
        <form ref={form} class="stack" onSubmit={(event) => event.preventDefault()}>
          {request.base_model_id && (
            <Notice tone="info">
              {t().continuing(String(request.base_model_id))}{" "}
              <button type="button" class="link" onClick={() => setField("base_model_id", "")}>
                {t().fromScratch}
              </button>
            </Notice>
          )}
          <Card title={t().modelAndBatch} tools={<Presets {...{ config, request }} />}>
            <div class="grid four">{primary.map(control)}</div>
          </Card>
          <TextCard config={config} faults={faults} />
          <details ref={fold} class="card">
            <summary>
              <Icon name="chevron" />
              <h2>{t().moreSettings}</h2>
              <span class="chips">
                {changed.map(({ name }) => (
                  <code key={name}>
                    {name} {request[name]}
                  </code>
                ))}
              </span>
              {changed.length === 0 && <span class="muted">{t().moreSettingsHint}</span>}
            </summary>
            <div class="grid three">{more.map(control)}</div>
          </details>
        </form>
        <div class="stack side">
          <div class="card gate">
            <CapacityPanel capacity={capacity} gpuFound={config.gpu_found} onRemedy={takeRemedy} />
            <div class="launch">
              {!isOutdated && <Failure error={launch.error} />}
              <Button
                kind="primary"
                icon="play"
                busy={launch.busy}
                disabled={reason !== undefined}
                aria-describedby="launch-note"
                onClick={() => launch.run(start)}
              >
                {t().startTraining}
              </Button>
              <p id="launch-note" class={reason && !isUploading.value ? "help fault" : "help"}>
                {reason ?? (launch.busy ? t().launching : t().runsAsShown)}
              </p>
            </div>
          </div>
          <WhatIf request={request} onRemedy={takeRemedy} />
        </div>
      </div>
    </>
  );
}
