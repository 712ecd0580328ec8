import type { Job, Metrics } from "../api/types.ts";
import type { Points } from "../chart/lines.ts";
import { isLive } from "./job.tsx";

export type Column = "train_loss" | "validation_loss" | "tokens_per_second";

/** One column, times `scale`, as a chart's line. It leaves out the steps that did not measure it. */
export function pointsOf({ metrics }: Metrics, column: Column, scale = 1): Points {
  const rows = metrics.filter((row) => row[column] !== null);
  return {
    steps: rows.map((row) => (column === "validation_loss" ? (row.validation_step ?? row.step) : row.step)),
    values: rows.map((row) => scale * (row[column] as number)),
  };
}

/** Twice the loss of guessing at random. Only a run that is diverging goes above it. */
export const lossCeiling = (job: Job) => 2 * Math.log(job.capacity.vocab_size ?? Infinity);

/**
 * How long to wait before asking for a job's metrics again. The server's work grows with the steps, and the answer
 * with the layers, so a long run or a deep model is asked less often.
 */
export function metricsPause(job: Job, { metrics, layers }: Metrics): number | undefined {
  return isLive(job) ? Math.min(1500 + (job.step + metrics.length * layers.length) / 20, 30_000) : undefined;
}
