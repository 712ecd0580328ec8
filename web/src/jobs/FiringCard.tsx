import type { Job, Metrics } from "../api/types.ts";
import { percent } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { Card, Scroller } from "../ui/states.tsx";
import { isLive } from "./job.tsx";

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
