import type { Job, Metric, Metrics } from "../api/types.ts";
import { isLive } from "./job.tsx";

export type Column = Exclude<keyof Metric, "step" | "firing_rates">;

/** One column as a chart's line, without the steps that did not measure it. */
export function pointsOf({ metrics }: Metrics, column: Column): { steps: number[]; values: number[] } {
  const rows = metrics.filter((row) => row[column] !== null);
  return { steps: rows.map((row) => row.step), values: rows.map((row) => row[column] as number) };
}

/**
 * How long to wait before asking for a job's metrics again. The server's work grows with the steps, and the answer
 * with the layers, so a long run or a deep model is asked less often.
 */
export function metricsPause(job: Job, { metrics, layers }: Metrics): number | undefined {
  return isLive(job) ? Math.min(1500 + (job.step + metrics.length * layers.length) / 20, 30_000) : undefined;
}
