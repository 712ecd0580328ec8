import { useState } from "preact/hooks";
import { type Action, useAction } from "../api/action.ts";
import type { ApiError } from "../api/error.ts";
import { api } from "../api/routes.ts";
import type { ErrorKind, Job } from "../api/types.ts";
import { cardName, cardOptions, useCards } from "../capacity/cards.ts";
import { shortfallOf } from "../capacity/parts.tsx";
import { useCapacity } from "../capacity/useCapacity.ts";
import { editRequest } from "../form/draft.ts";
import { duration, whole } from "../i18n/format.ts";
import { t, translate } from "../i18n/index.ts";
import { useOnChange } from "../shell/useOnChange.ts";
import { Button } from "../ui/Button.tsx";
import { SelectControl } from "../ui/Control.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { Failure, Notice } from "../ui/states.tsx";
import { secondsFor, titleOf } from "./job.tsx";

/** A resumed job takes exactly the same steps, so after these it would fail again. Each leads to a field of the form. */
const MENDED_IN_FORM: Partial<Record<ErrorKind, string>> = { diverged: "learning_rate", invalid_request: "dataset" };

const stepsLost = (job: Job) => Math.max(0, job.step - (job.checkpoint_step ?? 0));

/** Where going on would start, and what it would do again. */
function costOf(job: Job): string {
  const lost = stepsLost(job);
  const checkpoint = job.checkpoint_step;
  const seconds = secondsFor(job, lost);
  const cost = t().stepsAndTime(whole(lost), seconds && seconds >= 1 ? duration(seconds) : undefined);
  if (checkpoint === null) return lost > 0 ? t().startsOver(cost) : t().startsAfresh;
  return lost > 0 ? t().goesBack(whole(checkpoint), cost) : t().goesOn(whole(checkpoint));
}

/** A resume that did not fit. It follows the free memory, and goes once there is room. */
function Refusal({ job, gpu, refusal, action }: { job: Job; gpu: string; refusal: ApiError; action: Action }) {
  const { report, hasRoomAgain } = useCapacity({ ...job.request, ...(gpu && { gpu }) }, { refusal });
  useOnChange(hasRoomAgain, action.dismiss);
  const cards = report?.other_gpus.filter((card) => card.fits) ?? [];
  return (
    <Failure error={refusal}>
      {report && <p>{shortfallOf(report)}</p>}
      {cards.length > 0 && <p>{t().wouldFitOn(cards.map(cardName).join(", "))}</p>}
    </Failure>
  );
}

function CardChoice({ gpu, onChoose }: { gpu: string; onChoose(gpu: string): void }) {
  const cards = useCards();
  if (cards.length < 2) return null;
  return (
    <SelectControl name="gpu" value={gpu} options={[["", t().sameCard], ...cardOptions(cards)]} onInput={onChoose} />
  );
}

/** Why a job stopped before its end, and the way on from there. */
export function Outcome({ job, reload }: { job: Job; reload(): void }) {
  const { error, job_id: id } = job;
  const [gpu, setGpu] = useState("");
  const action = useAction({ about: [job.state, job.ended_at, gpu], keptAs: `resume/${id}` });
  if (!job.resumable) return null;

  const field = error && MENDED_IN_FORM[error.kind];
  const lost = stepsLost(job);
  const label = job.checkpoint_step === null && lost > 0 ? t().startOver : t().resume;
  // It is not awaited, so the dialog closes while the job waits for its device.
  const resume = async () => void action.run(() => api.resumeJob(id, gpu).then(reload));
  const button = field ? (
    <Button kind="primary" icon="copy" label={t().changeSettings} onClick={() => editRequest(job.request, field)} />
  ) : lost > 0 && !action.busy ? (
    <ConfirmButton
      {...{ label, kind: "primary", icon: "play" }}
      question={t().resumeQuestion(titleOf(job), whole(lost))}
      consequence={costOf(job)}
      action={resume}
    />
  ) : (
    <Button deliberate kind="primary" icon="play" label={label} busy={action.busy} onClick={resume} />
  );
  return (
    <>
      <Notice tone={error ? "bad" : job.state === "cancelled" ? "info" : "warn"}>
        <strong>{(error && t().failures[error.kind]) || t().stoppedAt(t().states[job.state], whole(job.step))}</strong>
        {error && <p>{translate(error)}</p>}
        <p>{field ? t().wouldFailAgain : costOf(job)}</p>
        {/* Whatever comes and goes is after the button, which launches and so must not move. */}
        <div class="actions">{button}</div>
        {!field && job.request.device === "cuda" && <CardChoice gpu={gpu} onChoose={setGpu} />}
      </Notice>
      {action.error?.capacity ? (
        <Refusal {...{ job, gpu, action }} refusal={action.error} />
      ) : (
        <Failure error={action.error} />
      )}
    </>
  );
}
