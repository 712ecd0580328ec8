import { useMemo } from "preact/hooks";
import { trouble } from "../api/poll.ts";
import type { Job } from "../api/types.ts";
import { duration, loss, whole } from "../i18n/format.ts";
import { t, translate } from "../i18n/index.ts";
import { Figure, Notice } from "../ui/states.tsx";
import { isLive, Progress, secondsFor, stepsOf } from "./job.tsx";

const LEAST_PATIENCE_S = 60;
/** A validation can take as long as this many steps. */
const STEPS_OF_PATIENCE = 50;

/** For how many seconds a running job has stood at one step, once that is too long to be usual. */
function useStandstill(job: Job): number | undefined {
  const since = useMemo(Date.now, [job.step, job.phase, job.state]);
  const seconds = (Date.now() - since) / 1000;
  const patience = Math.max(LEAST_PATIENCE_S, secondsFor(job, STEPS_OF_PATIENCE) ?? Infinity);
  return job.state === "running" && seconds > patience && !trouble.value ? seconds : undefined;
}

export function ProgressCard({ job }: { job: Job }) {
  const standstill = useStandstill(job);
  const isMoving = !trouble.value && standstill === undefined;
  const phase = job.phase && (t().phases[job.phase] ?? job.phase);
  const checkpoint = job.checkpoint_step !== null && t().checkpointAt(whole(job.checkpoint_step));
  const { figures } = t();
  return (
    <section class="card">
      <dl class="figures">
        <Figure label={t().step}>{stepsOf(job)}</Figure>
        {isLive(job) && <Figure label={t().timeLeft}>{duration(isMoving ? job.seconds_left : null)}</Figure>}
        <Figure label={figures.train_loss}>{loss(job.train_loss)}</Figure>
        <Figure label={figures.validation_loss}>{loss(job.validation_loss)}</Figure>
        {job.best_step !== null && job.best_validation_loss !== job.validation_loss && (
          <Figure label={t().bestLoss(whole(job.best_step))}>{loss(job.best_validation_loss)}</Figure>
        )}
        {job.bits_per_byte !== null && <Figure label={figures.bits_per_byte}>{loss(job.bits_per_byte)}</Figure>}
        <Figure label={figures.tokens_per_second}>
          {whole(isMoving || !isLive(job) ? job.tokens_per_second : null)}
        </Figure>
      </dl>
      <Progress job={job} />
      {standstill && <Notice tone="warn">{t().standstill(duration(standstill))}</Notice>}
      {job.text_summary_message && <p class="help">{translate(job.text_summary_message)}</p>}
      {(phase || checkpoint) && <p class="help">{[phase, checkpoint].filter(Boolean).join(" · ")}</p>}
    </section>
  );
}
