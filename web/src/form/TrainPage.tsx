import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Config, Field } from "../api/types.ts";
import { CapacityPanel } from "../capacity/CapacityPanel.tsx";
import { useCapacity } from "../capacity/useCapacity.ts";
import { WhatIf } from "../capacity/WhatIf.tsx";
import { t } from "../i18n/index.ts";
import { route } from "../shell/router.ts";
import { useOnChange } from "../shell/useOnChange.ts";
import { CopyButton } from "../ui/Button.tsx";
import { Notice, PageHead } from "../ui/states.tsx";
import { CommandButton } from "./CommandDialog.tsx";
import { linkTo, openLink, replaceDraft, requestOf, setField, wantedFocus, without } from "./draft.ts";
import { ModelCard, MoreSettings } from "./FieldCards.tsx";
import { CardControl, FieldControl } from "./FieldControl.tsx";
import { faultsOf } from "./faults.ts";
import { LaunchBar } from "./LaunchBar.tsx";
import { LaunchNotice } from "./LaunchNotice.tsx";
import { dismissRefusal, launch } from "./launch.ts";
import { TextCard } from "./TextCard.tsx";
import { TokenizerControl } from "./TokenizerControl.tsx";

/** Takes the values that a shared link carries, and says if it carried anything else. */
function LinkReader({ config }: { config: Config }) {
  const [unknownNames, setUnknownNames] = useState<string[]>([]);
  const { query } = route.value;
  useLayoutEffect(() => {
    if (query.size > 0) setUnknownNames(openLink(config, query));
  }, [query]);
  if (unknownNames.length === 0) return null;
  return (
    <Notice tone="warn" onClose={() => setUnknownNames([])}>
      {t().unknownInLink(unknownNames.join(", "))}
    </Notice>
  );
}

function takeRemedy(field: string, value: string): void {
  setField(field, value);
  wantedFocus.value = field;
}

function useWantedFocus(): void {
  useEffect(() => {
    const input = wantedFocus.value && document.querySelector<HTMLElement>(`[name="${wantedFocus.value}"]`);
    wantedFocus.value = undefined;
    if (!input) return;
    input.closest("details")?.setAttribute("open", "");
    input.focus();
  }, [wantedFocus.value]);
}

export function TrainPage({ config }: { config: Config }) {
  const request = requestOf(config);
  const asked = JSON.stringify(request);
  const refusal = launch.value?.asked === asked ? launch.value.error : undefined;
  const capacity = useCapacity(request, { refusal });
  const faults = faultsOf(request, capacity, refusal);
  useWantedFocus();

  // A refusal goes with its cause, or once the user has seen it and left.
  useOnChange(asked, dismissRefusal);
  useOnChange(capacity.hasRoomAgain, () => capacity.hasRoomAgain && dismissRefusal());
  useEffect(() => dismissRefusal, []);
  const side = useRef<HTMLDivElement>(null);
  useEffect(
    () => side.current?.querySelector(":scope > .notice")?.scrollIntoView({ block: "nearest" }),
    [launch.value],
  );

  const control = (field: Field) => {
    const { name } = field;
    const props = { config, field, fault: faults[name] };
    if (name === "tokenizer") return <TokenizerControl key={name} {...props} onFetched={capacity.refresh} />;
    return name === "gpu" ? <CardControl key={name} {...props} /> : <FieldControl key={name} {...props} />;
  };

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
        <form class="stack" onSubmit={(event) => event.preventDefault()}>
          {request.base_model_id && (
            <Notice tone="info">
              {t().continuing(String(request.base_model_id))}{" "}
              <button type="button" class="link" onClick={() => replaceDraft(without(["base_model_id"]), "reset")}>
                {t().fromScratch}
              </button>
            </Notice>
          )}
          <ModelCard {...{ config, request, control }} />
          <TextCard {...{ config, faults }} />
          <MoreSettings {...{ config, request, control, faults }} />
        </form>
        <div ref={side} class="stack side">
          <LaunchNotice />
          <div class="card">
            <CapacityPanel {...{ capacity, request }} gpuFound={config.gpu_found} onRemedy={takeRemedy} />
          </div>
          <WhatIf request={request} onRemedy={takeRemedy} />
        </div>
      </div>
      <LaunchBar {...{ request, capacity }} />
    </>
  );
}
