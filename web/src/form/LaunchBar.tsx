import type { Values } from "../api/values.ts";
import { canWait, shortfallOf } from "../capacity/parts.tsx";
import type { CapacityState } from "../capacity/useCapacity.ts";
import { duration } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { textObjection } from "../text/faults.ts";
import { Button } from "../ui/Button.tsx";
import { undo } from "./draft.ts";
import { replacements } from "./history.ts";
import { launch, send, stopWaiting } from "./launch.ts";
import { uploadObstacle } from "./uploads.ts";

/** Why the request cannot run even if there is room. */
function flawOf({ report, error }: CapacityState): string | undefined {
  return uploadObstacle() ?? (error?.status === 422 || textObjection(report) ? t().offInvalid : undefined);
}

/** The bar is fixed to the window and has one size, so a button that launches never moves under the pointer. */
export function LaunchBar({ request, capacity }: { request: Values; capacity: CapacityState }) {
  const { report } = capacity;
  const isRefused = report?.fits === false;
  const flaw = flawOf(capacity);
  const reason = isRefused ? shortfallOf(report) : flaw;
  const seconds = report?.estimated_seconds;
  const sending = launch.value?.stage === "sent" ? launch.value.kind : undefined;
  const last = replacements.value.at(-1);
  return (
    <div class="launch">
      <div>
        {last && (
          <Button kind="quiet" icon="undo" class="button quiet undo" aria-label={t().undo[last.cause]} onClick={undo}>
            <span>{t().undo[last.cause]}</span>
          </Button>
        )}
        <p id="launch-note" class={reason && !sending ? "help fault" : "help"}>
          {sending ? (
            <>
              {t().launching}{" "}
              <button type="button" class="link" onClick={stopWaiting}>
                {t().stopWaiting}
              </button>
            </>
          ) : (
            (reason ?? (seconds == null ? t().runsAsShown : t().forecast(duration(Math.max(1, seconds)))))
          )}
        </p>
        {isRefused && (
          <Button
            deliberate
            class="button enqueue"
            icon="queue"
            label={t().addToQueue}
            busy={sending === "entry"}
            disabled={flaw !== undefined || !canWait(report, request)}
            onClick={() => send("entry", request)}
          />
        )}
        <Button
          deliberate
          kind="primary"
          icon="play"
          label={t().startTraining}
          busy={sending === "job"}
          disabled={reason !== undefined}
          aria-describedby="launch-note"
          onClick={() => send("job", request)}
        />
      </div>
    </div>
  );
}
