import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Job } from "../api/types.ts";
import { ChartCard } from "../chart/ChartCard.tsx";
import type { Line, Points } from "../chart/lines.ts";
import { loss, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { type Column, lossCeiling, pointsOf } from "../jobs/metrics.ts";
import { useKept } from "../shell/kept.ts";
import { Segments } from "../ui/Segments.tsx";
import { Pending } from "../ui/states.tsx";
import { bitsScale, tokenizersDiffer } from "./measure.ts";
import { useMetrics } from "./useMetrics.ts";

const COLUMNS: Column[] = ["train_loss", "validation_loss", "tokens_per_second"];

/** The runs behind one line. Several differ only in their seed. */
export interface Group {
  label: string;
  color: string;
  jobs: Job[];
}

/** The mean of the curves and, if there are several, their sample standard deviation, at the steps that all have. */
function meanOf(curves: Points[]): Points & Pick<Line, "spreads"> {
  const [first = { steps: [], values: [] }] = curves;
  if (curves.length < 2) return first;
  const byStep = curves.map(({ steps, values }) => new Map(steps.map((step, index) => [step, values[index] ?? 0])));
  const steps = first.steps.filter((step) => byStep.every((curve) => curve.has(step)));
  const sumAt = (step: number, term: (value: number) => number) =>
    byStep.reduce((sum, curve) => sum + term(curve.get(step) ?? 0), 0);
  const meanAt = (step: number) => sumAt(step, (value) => value) / curves.length;
  const spreadAt = (step: number, mean = meanAt(step)) =>
    Math.sqrt(sumAt(step, (value) => (value - mean) ** 2) / (curves.length - 1));
  return { steps, values: steps.map(meanAt), spreads: steps.map((step) => spreadAt(step)) };
}

interface Props {
  keptAs: string;
  groups: Group[];
  first: Column;
  /** The most points in a line. */
  points?: number;
  children?: ComponentChildren;
}

/** One figure of several runs. Where their tokenizers differ, losses are drawn as bits per byte. */
export function RunsChart({ keptAs, groups, first, points, children }: Props) {
  const chosen = useKept(keptAs, first);
  const column = chosen.value;
  const jobs = groups.flatMap((group) => group.jobs);
  const metrics = useMetrics(jobs, points);
  const isSpeed = column === "tokens_per_second";
  const isInBits = !isSpeed && tokenizersDiffer(jobs);
  const scaleOf = (job: Job) => (isInBits ? bitsScale(job) : 1);
  const leftOut = groups.filter((group) => !group.jobs.every(scaleOf));

  const lineOf = ({ label, color, jobs }: Group): Line => {
    const curves = jobs.flatMap((job) => {
      const own = metrics?.[job.job_id];
      return own ? [pointsOf(own, column, scaleOf(job))] : [];
    });
    const ceiling = isSpeed ? undefined : Math.max(...jobs.map((job) => lossCeiling(job) * (scaleOf(job) ?? 1)));
    return { label, color, ceiling, dotted: column === "validation_loss", ...meanOf(curves) };
  };
  const lines = useMemo(
    () => groups.filter((group) => !leftOut.includes(group)).map(lineOf),
    [metrics, column, JSON.stringify(groups.map(({ label, color }) => [label, color]))],
  );
  if (!metrics) return <Pending />;
  const caption = (option: Column) => t().figures[option];
  const choose = (option: Column) => {
    chosen.value = option;
  };
  return (
    <ChartCard
      title={isInBits ? t().inBits(caption(column)) : caption(column)}
      tools={<Segments label={t().figure} options={COLUMNS} chosen={column} caption={caption} onChoose={choose} />}
      {...{ lines, height: 340, format: isSpeed ? whole : loss, fromZero: isSpeed }}
    >
      {isInBits && <p class="help">{t().convertedToBits}</p>}
      {leftOut.length > 0 && <p class="help">{t().notInBits(leftOut.map(({ label }) => label).join(", "))}</p>}
      {children}
    </ChartCard>
  );
}
