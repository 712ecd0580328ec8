import { useMemo, useState } from "preact/hooks";
import type { Job, Metrics } from "../api/types.ts";
import { loss, percent, whole } from "../i18n/format.ts";
import { language, t } from "../i18n/index.ts";
import { seriesToken } from "../shell/theme.ts";
import { Chart } from "../ui/Chart.tsx";
import { Segments } from "../ui/Segments.tsx";
import { Card, Scroller } from "../ui/states.tsx";
import { isLive } from "./job.tsx";
import { pointsOf } from "./metrics.ts";

export function LossCard({ metrics }: { metrics: Metrics }) {
  const [scale, setScale] = useState<"linear" | "log">("linear");
  const lines = useMemo(
    () => [
      { label: t().trainLoss, color: seriesToken(0), ...pointsOf(metrics, "train_loss") },
      { label: t().validationLoss, color: seriesToken(1), dotted: true, ...pointsOf(metrics, "validation_loss") },
    ],
    [metrics, language.value],
  );
  const tools = (
    <Segments
      label={t().scale}
      options={["linear", "log"]}
      chosen={scale}
      caption={(option) => t()[option]}
      onChoose={setScale}
    />
  );
  return (
    <Card title={t().loss} tools={tools}>
      <Chart label={t().loss} lines={lines} height={280} format={loss} logarithmic={scale === "log"} />
      {metrics.steps_per_row > 1 && <p class="help">{t().thinned(whole(metrics.steps_per_row))}</p>}
    </Card>
  );
}

export function SpeedCard({ metrics }: { metrics: Metrics }) {
  const lines = useMemo(
    () => [{ label: t().speed, color: seriesToken(2), ...pointsOf(metrics, "tokens_per_second") }],
    [metrics, language.value],
  );
  return (
    <Card title={t().throughput}>
      <Chart label={t().throughput} lines={lines} height={170} format={whole} fromZero />
    </Card>
  );
}

const SPARK_POINTS = 80;

/** A small curve for each layer, all on one scale, and its latest rate. */
export function FiringCard({ job, metrics }: { job: Job; metrics: Metrics }) {
  const measured = metrics.metrics.filter((row) => row.firing_rates);
  const stride = Math.ceil(measured.length / SPARK_POINTS);
  const rows = measured.filter((_, index) => (measured.length - 1 - index) % stride === 0);
  const top = rows.reduce((most, row) => Math.max(most, ...Object.values(row.firing_rates ?? {})), 0.01);
  const curve = (layer: string) => {
    const heights = rows.map((row) => 22 - (20 * (row.firing_rates?.[layer] ?? 0)) / top);
    if (heights.length === 1) heights.push(...heights);
    return `M${heights.map((y, index) => `${(100 * index) / (heights.length - 1)} ${y.toFixed(1)}`).join("L")}`;
  };
  return (
    <Card title={t().firingByLayer}>
      {rows.length === 0 ? (
        <p class="muted">{isLive(job) ? t().notMeasuredYet : t().notMeasured}</p>
      ) : (
        <Scroller label={t().layers}>
          <dl class="firing">
            {metrics.layers.map((layer) => (
              <div key={layer}>
                <dt>
                  <code>{layer}</code>
                </dt>
                <dd>
                  <svg viewBox="0 0 100 22" preserveAspectRatio="none" aria-hidden="true">
                    <path class="area" d={`${curve(layer)}V22H0z`} />
                    <path d={curve(layer)} />
                  </svg>
                  {percent(rows.at(-1)?.firing_rates?.[layer], 1)}
                </dd>
              </div>
            ))}
          </dl>
        </Scroller>
      )}
    </Card>
  );
}
