import { useResource } from "../api/poll.ts";
import { api, downloads } from "../api/routes.ts";
import type { Config, Job } from "../api/types.ts";
import { deviceName } from "../capacity/parts.tsx";
import { editRequest } from "../form/draft.ts";
import { moment, percent } from "../i18n/format.ts";
import { t, translate } from "../i18n/index.ts";
import { untick } from "../list/useList.ts";
import { Prompt } from "../models/Prompt.tsx";
import { go, lastAddress } from "../shell/router.ts";
import { Button } from "../ui/Button.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { DownloadButton } from "../ui/DownloadButton.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Notice, PageHead, Pending } from "../ui/states.tsx";
import { JobCharts } from "./JobCharts.tsx";
import { isLive, StateBadge, titleOf } from "./job.tsx";
import { Outcome } from "./Outcome.tsx";
import { ProgressCard } from "./ProgressCard.tsx";
import { Parent, RequestCard } from "./request.tsx";

function DeleteButton({ job }: { job: Job }) {
  const remove = async () => {
    await api.deleteJob(job.job_id);
    untick("jobs", [job.job_id]);
    go(lastAddress("jobs"));
  };
  return (
    <ConfirmButton
      icon="trash"
      label={t().delete}
      question={t().deleteQuestion(titleOf(job))}
      consequence={t().deleteJobConsequence}
      action={remove}
    >
      {job.request.name && <p class="muted">{job.job_id}</p>}
    </ConfirmButton>
  );
}

function ModelLink({ id, label, isMain }: { id: string; label: string; isMain: boolean }) {
  return (
    <a class={isMain ? "button primary" : "button"} href={`#/models/${id}`}>
      <Icon name="spike" />
      {label}
    </a>
  );
}

function Actions({ job, reload }: { job: Job; reload(): void }) {
  const { job_id: id, model_id: last, best_model_id: best } = job;
  const hasBetter = best !== null && best !== last;
  // A job that was asked to cancel, and is still live, can be forced.
  const force = job.cancel_requested;
  return (
    <>
      {hasBetter && <ModelLink id={best} label={t().openBestModel} isMain={!job.resumable} />}
      {last && <ModelLink id={last} label={hasBetter ? t().openLastModel : t().openModel} isMain={!hasBetter} />}
      <Button icon="copy" label={t().copyIntoForm} onClick={() => editRequest(job.request)} />
      {job.step > 0 && <DownloadButton file={downloads.metrics(id)} label={t().exportCsv} />}
      {isLive(job) ? (
        <ConfirmButton
          key={String(force)}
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
  if (!job) {
    return (
      <>
        <PageHead title={id} back="jobs" />
        <Pending error={error} />
      </>
    );
  }
  const badge = (
    <span aria-live="polite">
      <StateBadge job={job} />
    </span>
  );
  if (job.damaged) {
    return (
      <>
        <PageHead title={id} back="jobs" badge={badge}>
          <DeleteButton job={job} />
        </PageHead>
        <Notice tone="bad">{translate(job.error ?? t().damagedHint)}</Notice>
      </>
    );
  }
  const lede = (
    <>
      {[job.request.name && id, deviceName(job.capacity), job.host, moment(job.created_at)].filter(Boolean).join(" · ")}{" "}
      <Parent id={job.request.base_model_id} />
    </>
  );
  return (
    <>
      <PageHead title={titleOf(job)} back="jobs" {...{ badge, lede }}>
        <Actions {...{ job, reload }} />
      </PageHead>
      <Outcome {...{ job, reload }} />
      {!!job.unknown_token_share && (
        <Notice tone="warn">{t().unknownTokens(percent(job.unknown_token_share, 2))}</Notice>
      )}
      <ProgressCard job={job} />
      <JobCharts job={job} />
      {!job.model_id && job.checkpoint_step !== null && (
        <Prompt {...{ config, id }} title={t().generateFromCheckpoint} />
      )}
      <RequestCard request={job.request} />
    </>
  );
}
