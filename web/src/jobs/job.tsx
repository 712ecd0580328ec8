import type { Job } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { applies } from "../form/draft.ts";
import { NONE, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { CopyButton } from "../ui/Button.tsx";
import { Card } from "../ui/states.tsx";

export const isLive = ({ state }: Job) => state === "starting" || state === "running";

export const titleOf = (job: Job) => String(job.request.name || job.job_id);

/** A request's shape in one line. */
export function summaryOf(request: Values): string {
  const kind = applies("n_heads", request.architecture) ? "dense" : "sparse";
  return `${kind} · d ${request.d_model} × ${request.num_blocks} · ${request.neuron_type} · ${request.device}`;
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
  const isCancelling = job.cancel_requested && isLive(job);
  return <span class={`badge ${TONES[job.state]}`}>{isCancelling ? t().cancelling : t().states[job.state]}</span>;
}

export const stepsOf = (job: Job) => `${whole(job.step)} / ${whole(job.steps)}`;

export function Progress({ job }: { job: Job }) {
  const share = job.steps ? job.step / job.steps : isLive(job) ? undefined : 0;
  return <progress class={TONES[job.state]} value={share} aria-label={t().progress} />;
}

export function RequestCard({ request }: { request: Values }) {
  return (
    <Card
      title={t().exactRequest}
      tools={
        <CopyButton kind="quiet" text={JSON.stringify(request, null, 2)}>
          {t().copyJson}
        </CopyButton>
      }
    >
      <dl class="request">
        {Object.entries(request).map(([name, value]) => (
          <div key={name}>
            <dt>
              <code>{name}</code>
            </dt>
            <dd>{value ?? NONE}</dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}
