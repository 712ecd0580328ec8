import type { Capacity } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { mib, whole } from "../i18n/format.ts";
import { labelOf, t, translate } from "../i18n/index.ts";
import { textObjection } from "../text/faults.ts";
import { Icon, type IconName } from "../ui/Icon.tsx";
import { Figure } from "../ui/states.tsx";
import { cardName, gpuOf } from "./cards.ts";
import type { CapacityState } from "./useCapacity.ts";

export function deviceName({ device, gpu_name, gpu_index }: Capacity): string {
  if (gpu_name) return gpu_index === null ? gpu_name : `${gpu_name} · GPU ${gpu_index}`;
  return device.toUpperCase();
}

/** Why something that does not fit cannot start. */
export const shortfallOf = ({ required_mb, available_mb }: Capacity) =>
  t().offOverflow(mib(required_mb), mib(available_mb));

/** Whether waiting could help. With `any`, a larger card than the report's may be the one that it waits for. */
export function canWait({ required_mb, total_mb }: Capacity, request: Values): boolean {
  return request.gpu === "any" || (required_mb ?? 0) <= (total_mb ?? 0);
}

function verdictOf({ report, error }: CapacityState): [tone: string, icon: IconName, title: string, detail: string] {
  if (error?.status === 422) {
    const marked = Object.keys(error.fields)
      .map((name) => t().quoted(labelOf(name)))
      .join(", ");
    return ["bad", "exclamation", t().invalid, marked ? t().mend(marked) : translate(error)];
  }
  if (error) return ["warn", "question", t().couldNotCheck, translate(error)];
  if (!report) return ["idle", "chip", t().checking, ""];
  const objection = report.fits !== false && textObjection(report);
  if (objection) return ["bad", "exclamation", t().textUnusable, translate(objection)];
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
  onRemedy(field: string, value: string): void;
}

export function Remedies({ capacity: { report, isStale }, onRemedy }: RemedyProps) {
  if (report?.fits !== false) return null;
  const cards = report.other_gpus.filter((card) => card.fits);
  if (report.remedies.length + cards.length === 0) return <p class="help">{t().noRemedy}</p>;
  return (
    <div class="remedies">
      <h3>{t().remedies}</h3>
      {cards.map((card) => (
        <button type="button" key={card.gpu_uuid} disabled={isStale} onClick={() => onRemedy("gpu", gpuOf(card))}>
          <span>
            <strong>{cardName(card)}</strong>
            <em>{t().sameRun}</em>
          </span>
          <small>{t().isFree(mib(card.available_mb))}</small>
        </button>
      ))}
      {report.remedies.map((remedy) => (
        <button
          type="button"
          key={remedy.field}
          disabled={isStale}
          onClick={() => onRemedy(remedy.field, String(remedy.value))}
        >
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
