import { useMemo, useState } from "preact/hooks";
import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Job, Metrics } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { loss, NONE, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { seriesToken } from "../shell/theme.ts";
import { Chart } from "../ui/Chart.tsx";
import { Segments } from "../ui/Segments.tsx";
import { Card, PageHead, Pending, Scroller } from "../ui/states.tsx";
import { StateBadge, stepsOf, titleOf } from "./job.tsx";
import { metricsPause, pointsOf } from "./metrics.ts";

/** The most jobs in one comparison: one for each colour that can be told apart. */
export const MAX_COMPARED = 8;

const CAPTIONS = { train_loss: "trainLoss", validation_loss: "validationLoss", tokens_per_second: "speed" } as const;
type Shown = keyof typeof CAPTIONS;

interface Run {
  job: Job;
  metrics: Metrics;
}

function Curves({ runs }: { runs: Run[] }) {
  const [column, setColumn] = useState<Shown>("train_loss");
  const lines = useMemo(
    () =>
      runs.map(({ job, metrics }, index) => ({
        label: titleOf(job),
        color: seriesToken(index),
        dotted: column === "validation_loss",
        ...pointsOf(metrics, column),
      })),
    [runs, column],
  );
  const caption = (option: Shown) => t()[CAPTIONS[option]];
  const isSpeed = column === "tokens_per_second";
  return (
    <Card
      title={caption(column)}
      tools={
        <Segments
          label={t().figure}
          options={Object.keys(CAPTIONS) as Shown[]}
          chosen={column}
          caption={caption}
          onChoose={setColumn}
        />
      }
    >
      <Chart
        key={column}
        label={caption(column)}
        lines={lines}
        height={340}
        format={isSpeed ? whole : loss}
        fromZero={isSpeed}
      />
    </Card>
  );
}

function Differences({ jobs }: { jobs: Job[] }) {
  const differing = [...new Set(jobs.flatMap((job) => Object.keys(job.request)))].filter(
    (name) => name !== "name" && new Set(jobs.map((job) => (job.request as Values)[name])).size > 1,
  );
  return (
    <Card title={t().differences}>
      <Scroller label={t().differences}>
        <table class="compared">
          <thead>
            <tr>
              <th>{t().job}</th>
              {differing.map((name) => (
                <th key={name}>
                  <code>{name}</code>
                </th>
              ))}
              <th>{t().state}</th>
              <th class="number">{t().step}</th>
              <th class="number">{t().validationLoss}</th>
            </tr>
          </thead>
          <tbody>
            {jobs.map((job, index) => (
              <tr key={job.job_id}>
                <th scope="row">
                  <span class="swatch" style={{ background: `var(--${seriesToken(index)})` }} />
                  <a href={`#/jobs/${job.job_id}`}>{titleOf(job)}</a>
                </th>
                {differing.map((name) => (
                  <td key={name}>{(job.request as Values)[name] ?? NONE}</td>
                ))}
                <td>
                  <StateBadge job={job} />
                </td>
                <td class="number">{stepsOf(job)}</td>
                <td class="number">{loss(job.validation_loss)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      {differing.length === 0 && <p class="help">{t().noDifferences}</p>}
    </Card>
  );
}

export function ComparePage({ ids }: { ids: string[] }) {
  const load = async (id: string, signal: AbortSignal): Promise<Run> => {
    const job = await api.job(id, signal);
    return { job, metrics: await api.metrics(job.job_id, signal) };
  };
  const { data: runs, error } = useResource(
    (signal) => Promise.all(ids.map((id) => load(id, signal))),
    (runs) => {
      const pauses = runs.flatMap(({ job, metrics }) => metricsPause(job, metrics) ?? []);
      return pauses.length > 0 ? Math.max(...pauses) : undefined;
    },
  );
  return (
    <>
      <PageHead title={t().comparison} back={{ href: "#/jobs", label: t().jobs }} />
      {runs ? (
        <>
          <Curves runs={runs} />
          <Differences jobs={runs.map(({ job }) => job)} />
        </>
      ) : (
        <Pending error={error} />
      )}
    </>
  );
}
