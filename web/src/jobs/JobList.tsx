import { api } from "../api/routes.ts";
import type { Job } from "../api/types.ts";
import { loss, moment, NONE } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { byText } from "../list/filters.ts";
import { ListView } from "../list/ListView.tsx";
import { TickActions } from "../list/ticks.tsx";
import { type ListKind, useList } from "../list/useList.ts";
import { go } from "../shell/router.ts";
import { Button } from "../ui/Button.tsx";
import { PageHead } from "../ui/states.tsx";
import { isLive, Progress, StateBadge, stepsOf, titleOf } from "./job.tsx";
import { Parent, summaryOf } from "./request.tsx";

export const JOBS: ListKind<Job> = {
  name: "jobs",
  load: (query, signal) => api.jobs(query, signal).then(({ jobs, total }) => ({ items: jobs, total })),
  pause: (jobs) => (jobs.some(isLive) ? 1500 : 5000),
  remove: api.deleteJob,
  idOf: (job) => job.job_id,
  titleOf,
  wordsOf: ({ job_id, request }) => [job_id, request.name, request.base_model_id, summaryOf(request)],
  filters: { state: { options: () => Object.entries(t().states), valueOf: (job) => job.state }, text: byText },
  orders: {
    name: titleOf,
    validation_loss: (job) => job.validation_loss,
    bits_per_byte: (job) => job.bits_per_byte,
    steps: (job) => -job.step,
  },
};

function cells(job: Job) {
  const { job_id: id, request, damaged } = job;
  return (
    <>
      <th scope="row">
        <a href={`#/jobs/${id}`}>{titleOf(job)}</a> {request.name && <small class="id">{id}</small>}
        {!damaged && (
          <>
            <small>
              {summaryOf(request)} <Parent id={request.base_model_id} />
            </small>
            <small class="until-desk">
              {moment(job.created_at)} · {t().lossesInLine(loss(job.train_loss), loss(job.validation_loss))}
            </small>
          </>
        )}
      </th>
      <td>
        <StateBadge job={job} />
        {isLive(job) && <Progress job={job} />}
        {!damaged && <small class="from-tablet">{stepsOf(job)}</small>}
      </td>
      <td class="number from-desk">{loss(job.train_loss)}</td>
      <td class="number from-desk">{loss(job.validation_loss)}</td>
      <td class="number from-tablet">{loss(job.bits_per_byte)}</td>
      <td class="number muted from-desk">{damaged ? NONE : moment(job.created_at)}</td>
    </>
  );
}

export function JobList() {
  const list = useList(JOBS);
  const ticked = Object.keys(list.ticks.value);
  const isEmpty = list.data?.total === 0 && !list.isArranged;
  return (
    <>
      <PageHead title={t().jobs} lede={!isEmpty && t().jobsLede}>
        {!isEmpty && (
          <>
            <Button icon="chart" disabled={ticked.length < 2} onClick={() => go(`#/compare?jobs=${ticked.join(",")}`)}>
              {t().compare(ticked.length)}
            </Button>
            <TickActions list={list} consequence={t().deleteJobConsequence} />
          </>
        )}
      </PageHead>
      <ListView
        {...{ list, cells }}
        empty={{ icon: "chart", title: t().noJobs, hint: t().noJobsHint }}
        head={
          <>
            <th scope="col">{t().job}</th>
            <th scope="col">{t().state}</th>
            <th class="number from-desk">{t().figures.train_loss}</th>
            <th class="number from-desk">{t().figures.validation_loss}</th>
            <th class="number from-tablet">{t().figures.bits_per_byte}</th>
            <th class="number from-desk">{t().created}</th>
          </>
        }
      />
    </>
  );
}
