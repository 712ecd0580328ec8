import { unlessGone } from "../api/error.ts";
import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Job } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { loss } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { isLive, StateBadge, stepsOf, titleOf } from "../jobs/job.tsx";
import { shownValue } from "../jobs/request.tsx";
import { Card, Notice, PageHead, Pending, Scroller } from "../ui/states.tsx";
import { type Drawn, DrawnTick, useDrawn } from "./drawn.tsx";
import { bestOf, tokenizersDiffer, trainingTextsDiffer, validationTextsDiffer } from "./measure.ts";
import { RunsChart } from "./RunsChart.tsx";

/** Its title, with its id if another of the runs has that title too. */
function labelAmong(jobs: Job[], job: Job): string {
  const isShared = jobs.some((other) => other !== job && titleOf(other) === titleOf(job));
  return isShared ? `${titleOf(job)} (${job.job_id})` : titleOf(job);
}

function Differences({ jobs, drawn }: { jobs: Job[]; drawn: Drawn }) {
  const differing = [...new Set(jobs.flatMap((job) => Object.keys(job.request)))].filter(
    (name) => name !== "name" && new Set(jobs.map((job) => (job.request as Values)[name])).size > 1,
  );
  const best = bestOf(jobs);
  const figures = tokenizersDiffer(jobs)
    ? (["bits_per_byte"] as const)
    : (["validation_loss", "bits_per_byte"] as const);
  return (
    <Card title={t().differences}>
      <Scroller label={t().differences}>
        <table class="compared">
          <thead>
            <tr>
              <td />
              <th scope="col">{t().job}</th>
              {figures.map((name) => (
                <th key={name} class="number">
                  {t().figures[name]}
                </th>
              ))}
              {differing.map((name) => (
                <th key={name}>
                  <code>{name}</code>
                </th>
              ))}
              <th scope="col">{t().state}</th>
              <th class="number">{t().step}</th>
            </tr>
          </thead>
          <tbody>
            {jobs.map((job) => (
              <tr key={job.job_id}>
                <td class="pick">
                  <DrawnTick drawn={drawn} id={job.job_id} title={labelAmong(jobs, job)} />
                </td>
                <th scope="row">
                  <a href={`#/jobs/${job.job_id}`}>{labelAmong(jobs, job)}</a>{" "}
                  {job === best && <span class="badge good">{t().best}</span>}
                </th>
                {figures.map((name) => (
                  <td key={name} class="number">
                    {loss(job[name])}
                  </td>
                ))}
                {differing.map((name) => (
                  <td key={name}>{shownValue(name, (job.request as Values)[name])}</td>
                ))}
                <td>
                  <StateBadge job={job} />
                </td>
                <td class="number">{stepsOf(job)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      {differing.length === 0 && jobs.length > 1 && <p class="help">{t().noDifferences}</p>}
    </Card>
  );
}

function Comparison({ ids, jobs }: { ids: string[]; jobs: Job[] }) {
  const present = jobs.map((job) => job.job_id);
  const drawn = useDrawn(`drawn/${ids}`, present);
  const gone = ids.filter((id) => !present.includes(id));
  const groups = jobs.flatMap((job) => {
    const color = drawn.colorOf(job.job_id);
    return color ? [{ label: labelAmong(jobs, job), color, jobs: [job] }] : [];
  });
  const caveat = validationTextsDiffer(jobs)
    ? t().validationTextsDiffer
    : trainingTextsDiffer(jobs) && t().trainingTextsDiffer;
  return (
    <>
      {gone.length > 0 && <Notice tone="warn">{t().runsGone(gone.join(", "))}</Notice>}
      {caveat && <Notice tone="warn">{caveat}</Notice>}
      {jobs.length > 0 && (
        <>
          <RunsChart keptAs={`figure/${ids}`} groups={groups} first="train_loss">
            {groups.length < jobs.length && <p class="help">{t().someDrawn(groups.length, jobs.length)}</p>}
          </RunsChart>
          <Differences {...{ jobs, drawn }} />
        </>
      )}
    </>
  );
}

export function ComparePage({ ids }: { ids: string[] }) {
  const load = async (signal: AbortSignal) => {
    const found = await Promise.all(ids.map((id) => unlessGone(api.job(id, signal))));
    return found.filter((job): job is Job => job !== undefined && !job.damaged);
  };
  // Ended runs are still watched: they may be resumed or deleted.
  const { data: jobs, error } = useResource(load, (jobs) => (jobs.some(isLive) ? 2000 : 5000) + 50 * jobs.length);
  return (
    <>
      <PageHead title={t().comparison} back="jobs" />
      {jobs ? <Comparison {...{ ids, jobs }} /> : <Pending error={error} />}
    </>
  );
}
