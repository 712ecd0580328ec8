import type { Capacity, Remedy } from "../api/types.ts";
import { mib, whole } from "../i18n/format.ts";
import { t, translate } from "../i18n/index.ts";
import { Icon, type IconName } from "../ui/Icon.tsx";
import { Figure } from "../ui/states.tsx";
import type { CapacityState } from "./useCapacity.ts";

export function deviceName({ device, gpu_name, gpu_index }: Capacity): string {
  if (gpu_name) return gpu_index === null ? gpu_name : `${gpu_name} · GPU ${gpu_index}`;
  return device.toUpperCase();
}

function verdictOf({ report, error }: CapacityState): [tone: string, icon: IconName, title: string, detail: string] {
  if (error?.status === 422) {
    const marked = Object.keys(error.fields).join(", ");
    return ["bad", "exclamation", t().invalid, marked ? t().mend(marked) : translate(error)];
  }
  if (error) return ["warn", "question", t().couldNotCheck, translate(error)];
  if (!report) return ["idle", "chip", t().checking, ""];
  if (!report.checked)
    return ["warn", "question", t().unchecked, translate(report.reason_message ?? report.reason ?? "")];
  const margin = mib(Math.abs((report.available_mb ?? 0) - (report.required_mb ?? 0)));
  return report.fits
    ? ["good", "check", t().fits, t().toSpare(margin)]
    : ["bad", "close", t().doesNotFit, t().shortBy(margin)];
}

// The figures move with each refresh, so a screen reader is told only of a change of verdict.
export function Verdict({ capacity }: { capacity: CapacityState }) {
  const [tone, icon, title, detail] = verdictOf(capacity);
  return (
    <div class={`verdict ${tone}`}>
      <Icon name={icon} />
      <div>
        <strong>{title}</strong>
        <p aria-live={capacity.report?.checked ? "off" : undefined}>{detail}</p>
      </div>
    </div>
  );
}

export function Amounts({ report }: { report: Capacity }) {
  return (
    <dl class="amounts">
      {report.checked ? (
        <Figure label={t().required}>{mib(report.required_mb)}</Figure>
      ) : (
        <Figure label={t().planned}>{mib(report.planned_mb)}</Figure>
      )}
      {report.available_mb !== null && (
        <Figure label={t().freeOf(mib(report.total_mb))}>{mib(report.available_mb)}</Figure>
      )}
    </dl>
  );
}

export interface RemedyProps {
  capacity: CapacityState;
  onRemedy(remedy: Remedy): void;
}

export function Remedies({ capacity: { report, isStale }, onRemedy }: RemedyProps) {
  if (report?.fits !== false) return null;
  if (report.remedies.length === 0) return <p class="help">{t().noRemedy}</p>;
  return (
    <div class="remedies">
      <h3>{t().remedies}</h3>
      {report.remedies.map((remedy) => (
        <button type="button" key={remedy.field} disabled={isStale} onClick={() => onRemedy(remedy)}>
          <span>
            <code>{remedy.field}</code> → <strong>{whole(remedy.value)}</strong>
            {remedy.field === "micro_batch_size" && <em>{t().sameGradient}</em>}
          </span>
          <small>{mib(remedy.required_mb)}</small>
        </button>
      ))}
    </div>
  );
}
