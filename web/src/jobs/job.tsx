import { trouble } from "../api/poll.ts";
import type { Job } from "../api/types.ts";
import { whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";

export const isLive = ({ state }: Job) => state === "starting" || state === "running";

export const titleOf = (job: Job) => String(job.request.name || job.job_id);

/** The seconds that this many of its steps take, where its speed is known. */
export function secondsFor({ request, tokens_per_second }: Job, steps: number): number | null {
  return tokens_per_second && (steps * (request.batch_size ?? 0) * (request.seq_len ?? 0)) / tokens_per_second;
}

const TONES = {
  starting: "live",
  running: "live",
  completed: "good",
  failed: "bad",
  cancelled: "idle",
  interrupted: "warn",
};

export function StateBadge({ job }: { job: Job }) {
  if (job.damaged) return <span class="badge bad">{t().damaged}</span>;
  if (isLive(job) && trouble.value) return <span class="badge idle">{t().lastSeenRunning}</span>;
  const isCancelling = job.cancel_requested && isLive(job);
  return <span class={`badge ${TONES[job.state]}`}>{isCancelling ? t().cancelling : t().states[job.state]}</span>;
}

export const stepsOf = (job: Job) => `${whole(job.step)} / ${whole(job.steps)}`;

export function Progress({ job }: { job: Job }) {
  const share = job.steps ? job.step / job.steps : isLive(job) ? undefined : 0;
  return <progress class={TONES[job.state]} value={share} aria-label={t().progress} />;
}
