import type { Job, Metrics, MetricsRow } from "../api/types.ts";
import { isLive } from "./job.tsx";

export type Column = Exclude<keyof MetricsRow, "step" | "firing_rates">;

/** One column as a chart's line, without the steps that did not measure it. */
export function pointsOf({ metrics }: Metrics, column: Column): { steps: number[]; values: number[] } {
  const rows = metrics.filter((row) => row[column] !== null);
  return { steps: rows.map((row) => row.step), values: rows.map((row) => row[column] as number) };
}

/** How long to wait before asking for a job's metrics again. The server reads a long run whole, so that is rarer. */
export function metricsPause(job: Job): number | undefined {
  return isLive(job) ? Math.min(1500 + job.step / 20, 30_000) : undefined;
}
