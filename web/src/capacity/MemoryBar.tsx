import type { Capacity } from "../api/types.ts";
import { amount, mib } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";

interface Part {
  name: string;
  mb: number;
  color: string;
}

/** The plan's parts, then the reserve and margin that the capacity check adds to them. */
function partsOf({ breakdown, required_mb, planned_mb }: Capacity): Part[] {
  const parts = breakdown.map(({ name, mb }) => ({
    name: t().memoryParts[name] ?? name,
    mb,
    color: `var(--part-${name.toLowerCase().replace(/\W/g, "-")}, var(--muted))`,
  }));
  if (required_mb === null || planned_mb === null) return parts;
  return [...parts, { name: t().reserve, mb: required_mb - planned_mb, color: "var(--reserve)" }];
}

/** The parts of the required memory side by side, against a line at the free memory. */
export function MemoryBar({ report }: { report: Capacity }) {
  const parts = partsOf(report);
  const needed = parts.reduce((sum, part) => sum + part.mb, 0);
  const free = report.available_mb;
  const share = (mb: number) => `${(100 * mb) / Math.max(needed, free ?? 0)}%`;
  if (parts.length === 0) return null;
  return (
    <div class={free === null ? "memory" : "memory lined"} aria-hidden="true">
      <div class="track">
        {parts.map(({ name, mb, color }) => (
          <span key={name} title={`${name}: ${mib(mb)}`} style={{ width: share(mb), background: color }} />
        ))}
        {free !== null && free < needed && <span class="overflow" style={{ left: share(free) }} />}
      </div>
      {free !== null && (
        <div class={free < needed / 4 ? "free-line early" : "free-line"} style={{ left: share(free) }}>
          <span>{t().free}</span>
        </div>
      )}
    </div>
  );
}

export function MemoryLegend({ report }: { report: Capacity }) {
  return (
    <dl class="legend">
      {partsOf(report).map(({ name, mb, color }) => (
        <div key={name}>
          <dt>
            <span class="swatch" style={{ background: color }} />
            {name}
          </dt>
          <dd>
            {amount(mb)}
            <span class="unseen"> MiB</span>
          </dd>
        </div>
      ))}
    </dl>
  );
}
