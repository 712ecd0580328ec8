import type { Capacity } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { mib, whole } from "../i18n/format.ts";
import { t, translate } from "../i18n/index.ts";
import { Icon } from "../ui/Icon.tsx";
import { MemoryBar, MemoryLegend } from "./MemoryBar.tsx";
import { Amounts, canWait, deviceName, Remedies, type RemedyProps, Verdict } from "./parts.tsx";

function Holders({ report }: { report: Capacity }) {
  const holders = report.processes.map(({ name, pid, used_mb }) => `${name ?? "PID"} ${pid} (${mib(used_mb)})`);
  return holders.length > 0 ? <p class="help">{t().holders(holders.join(", "))}</p> : null;
}

interface Props extends RemedyProps {
  request: Values;
  gpuFound: boolean;
}

export function CapacityPanel({ capacity, request, gpuFound, onRemedy }: Props) {
  const { report, isStale } = capacity;
  return (
    <section class="capacity" role="status" aria-label={t().capacity} aria-atomic="false" aria-busy={isStale}>
      <div class="device">
        <Icon name="chip" />
        <h2>{!report ? t().capacity : report.device === "cpu" ? t().cpu : deviceName(report)}</h2>
        {!gpuFound && <span class="badge warn">{t().noGpu}</span>}
        {isStale && <span class="spinner" />}
      </div>
      <Verdict capacity={capacity} />
      {report && (
        <div class="stack" aria-live="off">
          <Amounts report={report} />
          <MemoryBar report={report} />
          <MemoryLegend report={report} />
          <Remedies {...{ capacity, onRemedy }} />
          {report.fits === false && (
            <p class="help">
              {report.notes.map((note) => note.code !== "text_unusable" && `${translate(note)} `)}
              {canWait(report, request) ? t().orWait : t().neverFits}
            </p>
          )}
          <Holders report={report} />
          <p class="help">
            {report.parameters !== null && t().parameterCount(whole(report.parameters))}
            {report.disk_mb !== null && t().diskNeed(mib(report.disk_mb))}
            {report.checked ? t().notAReservation : t().uncheckedLaunch}
          </p>
        </div>
      )}
    </section>
  );
}
