import { useState } from "preact/hooks";
import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Job } from "../api/types.ts";
import { loss, moment, NONE, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { go } from "../shell/router.ts";
import { Button } from "../ui/Button.tsx";
import { PagedTable, shownPage } from "../ui/PagedTable.tsx";
import { PageHead } from "../ui/states.tsx";
import { MAX_COMPARED } from "./ComparePage.tsx";
import { isLive, Progress, StateBadge, stepsOf, summaryOf, titleOf } from "./job.tsx";

export function JobList() {
  const page = shownPage();
  const list = useResource(
    (signal) => api.jobs(page, signal),
    ({ jobs }) => (jobs.some(isLive) ? 1500 : 5000),
    String(page.offset),
  );
  const { data } = list;
  const [picked, setPicked] = useState<string[]>([]);

  const row = (job: Job) => {
    const id = job.job_id;
    const isPicked = picked.includes(id);
    return (
      <tr key={id}>
        <td class="pick">
          <input
            type="checkbox"
            aria-label={t().pick(titleOf(job))}
            checked={isPicked}
            disabled={job.damaged || (!isPicked && picked.length >= MAX_COMPARED)}
            onChange={() => setPicked(isPicked ? picked.filter((other) => other !== id) : [...picked, id])}
          />
        </td>
        <th scope="row">
          <a href={`#/jobs/${id}`}>{titleOf(job)}</a>
          {!job.damaged && <small>{summaryOf(job.request)}</small>}
        </th>
        <td>
          <StateBadge job={job} />
          {isLive(job) && (
            <div class="until-tablet">
              <Progress job={job} />
            </div>
          )}
        </td>
        <td class="from-tablet">
          <Progress job={job} />
          {!job.damaged && <small>{stepsOf(job)}</small>}
        </td>
        <td class="number from-desk">{loss(job.train_loss)}</td>
        <td class="number from-tablet">{loss(job.validation_loss)}</td>
        <td class="number from-desk">{whole(job.tokens_per_second)}</td>
        <td class="number muted from-desk">{job.damaged ? NONE : moment(job.created_at)}</td>
      </tr>
    );
  };

  return (
    <>
      <PageHead title={t().jobs} lede={data?.total ? t().jobsLede : undefined}>
        {data && data.total > 0 && (
          <Button icon="chart" disabled={picked.length < 2} onClick={() => go(`#/compare?jobs=${picked.join(",")}`)}>
            {t().compare(picked.length)}
          </Button>
        )}
      </PageHead>
      <PagedTable list={list} empty={{ icon: "chart", title: t().noJobs, hint: t().noJobsHint }}>
        <thead>
          <tr>
            <th class="pick">
              <span class="unseen">{t().comparison}</span>
            </th>
            <th>{t().job}</th>
            <th>{t().state}</th>
            <th class="from-tablet">{t().progress}</th>
            <th class="number from-desk">{t().trainLoss}</th>
            <th class="number from-tablet">{t().validationLoss}</th>
            <th class="number from-desk">{t().speed}</th>
            <th class="number from-desk">{t().created}</th>
          </tr>
        </thead>
        <tbody>{data?.jobs.map(row)}</tbody>
      </PagedTable>
    </>
  );
}
