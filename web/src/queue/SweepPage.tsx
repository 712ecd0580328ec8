import { useResource } from "../api/poll.ts";
import { allPages, api, downloads } from "../api/routes.ts";
import type { Job, SweepReport, SweepRow } from "../api/types.ts";
import { MOST_DRAWN, useDrawn } from "../compare/drawn.tsx";
import { validationTextsDiffer } from "../compare/measure.ts";
import { RunsChart } from "../compare/RunsChart.tsx";
import { whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { JOBS } from "../jobs/JobList.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { DownloadButton } from "../ui/DownloadButton.tsx";
import { Notice, PageHead, Pending } from "../ui/states.tsx";
import { idOfRow, labelOfRow, SweepTable } from "./SweepTable.tsx";

/** A sweep's chart has a curve for each seed behind each line, so each has fewer points than a job's own. */
const POINTS = 300;

const count = (report: SweepReport | undefined, what: "runs" | "waiting" | "live") =>
  report?.rows.reduce((sum, row) => sum + row[what], 0) ?? 0;

function Results({ report, jobs }: { report: SweepReport; jobs: Job[] }) {
  const figure = report.best_by === "bits_per_byte" ? "bits_per_byte" : "validation_loss";
  const rank = (row: SweepRow) => row[figure]?.mean ?? Number.MAX_VALUE;
  const done = report.rows.filter((row) => row.runs > 0);
  // Where not all can be drawn, the best are.
  const ranked = done.length > MOST_DRAWN ? done.toSorted((a, b) => rank(a) - rank(b)) : done;
  const drawn = useDrawn(`drawn/sweep/${report.name}`, ranked.map(idOfRow));
  const groups = done.flatMap((row) => {
    const color = drawn.colorOf(idOfRow(row));
    return color
      ? [{ label: labelOfRow(row), color, jobs: jobs.filter((job) => row.job_ids.includes(job.job_id)) }]
      : [];
  });
  return (
    <>
      {validationTextsDiffer(jobs) && <Notice tone="warn">{t().validationTextsDiffer}</Notice>}
      <SweepTable {...{ report, drawn }} />
      {done.length > 0 && (
        <RunsChart keptAs={`figure/sweep/${report.name}`} groups={groups} first="validation_loss" points={POINTS}>
          <p class="help">
            {t().bandHelp} {groups.length < done.length && t().someDrawn(groups.length, done.length)}
          </p>
        </RunsChart>
      )}
    </>
  );
}

export function SweepPage({ name }: { name: string }) {
  const {
    data: report,
    error,
    reload,
  } = useResource(
    (signal) => api.sweep(name, signal),
    (report) => (count(report, "live") + count(report, "waiting") > 0 ? 2000 : 5000) + 10 * count(report, "runs"),
  );
  const { data: jobs = [] } = useResource(
    (signal) => allPages((query) => JOBS.load({ ...query, sweep: name, state: "completed" }, signal)),
    () => undefined,
    String(count(report, "runs")),
  );
  const waiting = count(report, "waiting");
  return (
    <>
      <PageHead title={name} back="queue" lede={t().sweepLede}>
        {report && <DownloadButton file={downloads.sweep(name)} label={t().exportCsv} />}
        {waiting > 0 && (
          <ConfirmButton
            icon="trash"
            label={t().removeWaiting}
            question={t().removeWaitingQuestion(whole(waiting))}
            consequence={t().removeWaitingConsequence}
            action={() => api.removeSweep(name).then(reload)}
          />
        )}
      </PageHead>
      {report ? <Results {...{ report, jobs }} /> : <Pending error={error} />}
    </>
  );
}
