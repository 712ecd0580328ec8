import { useRef } from "preact/hooks";
import { type Action, useAction, useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config, Job } from "../api/types.ts";
import { deviceName } from "../capacity/parts.tsx";
import { editRequest } from "../form/draft.ts";
import { duration, loss, mib, moment, percent, whole } from "../i18n/format.ts";
import { t, translate } from "../i18n/index.ts";
import { Prompt } from "../models/Prompt.tsx";
import { go } from "../shell/router.ts";
import { Button } from "../ui/Button.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Card, Failure, Figure, Notice, PageHead, Pending } from "../ui/states.tsx";
import { FiringCard, LossCard, SpeedCard } from "./JobCharts.tsx";
import { isLive, Progress, RequestCard, StateBadge, stepsOf, titleOf } from "./job.tsx";
import { metricsPause } from "./metrics.ts";

function DeleteButton({ job }: { job: Job }) {
  return (
    <ConfirmButton
      icon="trash"
      label={t().delete}
      question={t().deleteQuestion(titleOf(job))}
      consequence={t().deleteJobConsequence}
      action={() => api.deleteJob(job.job_id).then(() => go("#/jobs"))}
    />
  );
}

function Actions({ job, action, reload }: { job: Job; action: Action; reload(): void }) {
  const id = job.job_id;
  // A job that was asked to cancel, and is still live, can be forced.
  const force = job.cancel_requested;
  return (
    <>
      {job.model_id && (
        <a class="button primary" href={`#/models/${job.model_id}`}>
          <Icon name="spike" />
          {t().openModel}
        </a>
      )}
      {job.best_model_id && job.best_model_id !== job.model_id && (
        <a class="button" href={`#/models/${job.best_model_id}`}>
          <Icon name="spike" />
          {t().openBestModel}
        </a>
      )}
      {job.resumable && (
        <Button
          kind="primary"
          icon="play"
          busy={action.busy}
          onClick={() => action.run(() => api.resumeJob(id).then(reload))}
        >
          {t().resume}
        </Button>
      )}
      <Button icon="copy" onClick={() => editRequest(job.request)}>
        {t().copyIntoForm}
      </Button>
      <Button icon="download" disabled={job.step === 0} onClick={() => action.run(() => api.saveMetrics(id))}>
        {t().exportCsv}
      </Button>
      {isLive(job) ? (
        <ConfirmButton
          key={force}
          icon="stop"
          label={force ? t().stopNow : t().cancelJob}
          question={t().cancelQuestion(titleOf(job))}
          consequence={force ? t().stopNowConsequence : t().cancelConsequence}
          action={() => api.cancelJob(id, force).then(reload)}
        />
      ) : (
        <DeleteButton job={job} />
      )}
    </>
  );
}

function ProgressCard({ job }: { job: Job }) {
  const phase = job.phase && (t().phases[job.phase] ?? job.phase);
  const checkpoint = job.checkpoint_step !== null && t().checkpointAt(whole(job.checkpoint_step));
  return (
    <section class="card">
      <dl class="figures">
        <Figure label={t().step}>{stepsOf(job)}</Figure>
        {isLive(job) && <Figure label={t().timeLeft}>{duration(job.seconds_left)}</Figure>}
        <Figure label={t().trainLoss}>{loss(job.train_loss)}</Figure>
        <Figure label={t().validationLoss}>{loss(job.validation_loss)}</Figure>
        {job.best_step !== null && job.best_validation_loss !== job.validation_loss && (
          <Figure label={t().bestLoss(whole(job.best_step))}>{loss(job.best_validation_loss)}</Figure>
        )}
        {job.bits_per_byte !== null && <Figure label={t().bitsPerByte}>{loss(job.bits_per_byte)}</Figure>}
        <Figure label={t().speed}>{whole(job.tokens_per_second)}</Figure>
      </dl>
      <Progress job={job} />
      {job.text_summary_message && <p class="help">{translate(job.text_summary_message)}</p>}
      {(phase || checkpoint) && <p class="help">{[phase, checkpoint].filter(Boolean).join(" · ")}</p>}
    </section>
  );
}

function MemoryCard({ job: { capacity, peak_memory_mb } }: { job: Job }) {
  const bars: [string, number | null, string][] = [
    [t().planned, capacity.planned_mb, "series-0"],
    [t().measured, peak_memory_mb, "series-1"],
    [t().requiredAtLaunch, capacity.required_mb, "reserve"],
  ];
  const most = Math.max(...bars.map(([, mb]) => mb ?? 0)) || 1;
  return (
    <Card title={t().memory}>
      <dl class="bars">
        {bars.map(([label, mb, color]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>
              {mib(mb)}
              <span style={{ width: `${(100 * (mb ?? 0)) / most}%`, background: `var(--${color})` }} />
            </dd>
          </div>
        ))}
      </dl>
      <p class="help">{t().measuredHelp}</p>
    </Card>
  );
}

function Curves({ job }: { job: Job }) {
  const latest = useRef(job);
  latest.current = job;
  const { data: metrics, error } = useResource(
    (signal) => api.metrics(job.job_id, signal),
    (metrics) => metricsPause(latest.current, metrics),
    job.state,
  );
  if (!metrics) return <Pending error={error} />;
  if (metrics.metrics.length === 0) return <MemoryCard job={job} />;
  return (
    <>
      <LossCard metrics={metrics} />
      <div class="halves">
        <div class="stack">
          <SpeedCard metrics={metrics} />
          <MemoryCard job={job} />
        </div>
        {job.request.neuron_type !== "ReLU" && <FiringCard {...{ job, metrics }} />}
      </div>
    </>
  );
}

export function JobPage({ config, id }: { config: Config; id: string }) {
  // An ended job is still watched: the command line may resume it.
  const {
    data: job,
    error,
    reload,
  } = useResource(
    (signal) => api.job(id, signal),
    (job) => (isLive(job) ? 1000 : 5000),
  );
  const action = useAction();
  const back = { href: "#/jobs", label: t().jobs };
  if (!job) {
    return (
      <>
        <PageHead title={id} back={back} />
        <Pending error={error} />
      </>
    );
  }
  if (job.damaged) {
    return (
      <>
        <PageHead title={id} back={back} badge={<StateBadge job={job} />}>
          <DeleteButton job={job} />
        </PageHead>
        <Notice tone="bad">{translate(job.error ?? t().damagedHint)}</Notice>
      </>
    );
  }
  const refusal = action.error?.capacity;
  return (
    <>
      <PageHead
        title={titleOf(job)}
        back={back}
        badge={
          <span aria-live="polite">
            <StateBadge job={job} />
          </span>
        }
        lede={[job.request.name && id, deviceName(job.capacity), job.host, moment(job.created_at)]
          .filter(Boolean)
          .join(" · ")}
      >
        <Actions {...{ job, action, reload }} />
      </PageHead>
      <Failure error={action.error}>
        {refusal && <p>{t().offOverflow(mib(refusal.required_mb), mib(refusal.available_mb))}</p>}
      </Failure>
      {job.error && (
        <Notice tone="bad">
          <strong>{t().failures[job.error.kind] ?? t().states.failed}</strong> <code>{job.error.kind}</code>
          <p>{translate(job.error)}</p>
          <p>{t().notRetried}</p>
        </Notice>
      )}
      {job.state === "interrupted" && !job.error && <Notice tone="warn">{t().interruptedHint}</Notice>}
      {!!job.unknown_token_share && (
        <Notice tone="warn">{t().unknownTokens(percent(job.unknown_token_share, 2))}</Notice>
      )}
      <ProgressCard job={job} />
      <Curves job={job} />
      {!job.model_id && job.checkpoint_step !== null && (
        <Prompt {...{ config, id }} title={t().generateFromCheckpoint} />
      )}
      <RequestCard request={job.request} />
    </>
  );
}
