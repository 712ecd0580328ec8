import type { Spread, SweepReport, SweepRow } from "../api/types.ts";
import type { Format } from "../chart/lines.ts";
import { type Drawn, DrawnTick } from "../compare/drawn.tsx";
import { loss, NONE, percent, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { shownValue } from "../jobs/request.tsx";
import { Card, Scroller } from "../ui/states.tsx";

const FIGURES = {
  validation_loss: loss,
  bits_per_byte: loss,
  train_loss: loss,
  firing_rate: (share) => percent(share, 1),
  tokens_per_second: whole,
} satisfies Record<string, Format>;
const NAMES = Object.keys(FIGURES) as (keyof typeof FIGURES)[];

/** A row's settings in one line. */
export function labelOfRow({ settings }: SweepRow): string {
  const pairs = Object.entries(settings).map(([name, value]) => `${name} ${shownValue(name, value)}`);
  return pairs.join(", ") || t().allSeeds;
}

export const idOfRow = (row: SweepRow) => JSON.stringify(row.settings);

function SpreadCell({ spread, format }: { spread: Spread | null; format: Format }) {
  return (
    <td class="number">
      {spread ? format(spread.mean) : NONE}
      {spread?.std != null && <span class="muted"> ± {format(spread.std)}</span>}
    </td>
  );
}

function Runs({ row: { runs, waiting, live, stopped, job_ids } }: { row: SweepRow }) {
  const counts = Object.entries({ runs, live, waiting, stopped }).filter(([, count]) => count > 0);
  const text = counts.map(([name, count]) => t().runCounts[name]?.(count)).join(", ");
  return job_ids.length > 0 ? <a href={`#/compare?jobs=${job_ids.join(",")}`}>{text}</a> : text;
}

export function SweepTable({ report: { rows, best_by }, drawn }: { report: SweepReport; drawn: Drawn }) {
  const isJudged = rows.filter((row) => row.runs > 0).length > 1;
  const figure = NAMES.find((name) => name === best_by);
  return (
    <Card title={t().results}>
      <Scroller label={t().results}>
        <table class="compared">
          <thead>
            <tr>
              <td />
              <th scope="col">{t().settings}</th>
              {NAMES.map((name) => (
                <th key={name} class="number">
                  {t().figures[name]}
                </th>
              ))}
              <th scope="col">{t().runs}</th>
            </tr>
          </thead>
          <tbody>
            {rows.map((row) => (
              <tr key={idOfRow(row)}>
                <td class="pick">
                  {row.runs > 0 && <DrawnTick drawn={drawn} id={idOfRow(row)} title={labelOfRow(row)} />}
                </td>
                <th scope="row">
                  {labelOfRow(row)} {isJudged && row.best && <span class="badge good">{t().best}</span>}
                </th>
                {NAMES.map((name) => (
                  <SpreadCell key={name} spread={row[name]} format={FIGURES[name]} />
                ))}
                <td>
                  <Runs row={row} />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      <p class="help">
        {t().spreadHelp} {isJudged && (figure ? t().bestBy(t().figures[figure]) : t().noBest)}
      </p>
    </Card>
  );
}
