import { useMemo, useRef } from "preact/hooks";
import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Job, Metrics } from "../api/types.ts";
import { ChartCard } from "../chart/ChartCard.tsx";
import { loss, mib, whole } from "../i18n/format.ts";
import { language, t } from "../i18n/index.ts";
import { seriesToken } from "../shell/theme.ts";
import { type Bar, Bars } from "../ui/Bars.tsx";
import { Card, Pending } from "../ui/states.tsx";
import { FiringCard } from "./FiringCard.tsx";
import { type Column, lossCeiling, metricsPause, pointsOf } from "./metrics.ts";

function useLines(metrics: Metrics, colors: Partial<Record<Column, number>>, ceiling?: number) {
  const line = (column: Column) => ({
    label: t().figures[column],
    color: seriesToken(colors[column] ?? 0),
    dotted: column === "validation_loss",
    ceiling,
    ...pointsOf(metrics, column),
  });
  return useMemo(() => (Object.keys(colors) as Column[]).map(line), [metrics, language.value]);
}

function LossCard({ job, metrics }: { job: Job; metrics: Metrics }) {
  const lines = useLines(metrics, { train_loss: 0, validation_loss: 1 }, lossCeiling(job));
  return (
    <ChartCard title={t().loss} lines={lines} height={280} format={loss}>
      {metrics.steps_per_row > 1 && <p class="help">{t().thinned(whole(metrics.steps_per_row))}</p>}
    </ChartCard>
  );
}

function SpeedCard({ metrics }: { metrics: Metrics }) {
  const lines = useLines(metrics, { tokens_per_second: 2 });
  return <ChartCard title={t().throughput} lines={lines} height={170} format={whole} fromZero />;
}

function MemoryCard({ job: { capacity, peak_memory_mb } }: { job: Job }) {
  const bars: Bar[] = [
    [t().planned, capacity.planned_mb, "series-0"],
    [t().measured, peak_memory_mb, "series-1"],
    [t().requiredAtLaunch, capacity.required_mb, "reserve"],
  ];
  return (
    <Card title={t().memory}>
      <Bars bars={bars} format={mib} />
      <p class="help">{t().measuredHelp}</p>
    </Card>
  );
}

export function JobCharts({ job }: { job: Job }) {
  const latest = useRef(job);
  latest.current = job;
  const { data: metrics, error } = useResource(
    (signal) => api.metrics(job.job_id, signal),
    (metrics) => metricsPause(latest.current, metrics),
    `${job.state} ${job.ended_at}`,
  );
  if (!metrics) return <Pending error={error} />;
  if (metrics.metrics.length === 0) return <MemoryCard job={job} />;
  return (
    <>
      <LossCard {...{ job, metrics }} />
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
