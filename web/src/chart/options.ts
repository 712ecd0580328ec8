import uPlot from "uplot";
import { tick, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { styleToken } from "../shell/theme.ts";
import { type Format, type Line, readingAt, topOf } from "./lines.ts";

export interface Drawing {
  lines: Line[];
  height: number;
  format: Format;
  fromZero?: boolean;
  /** Makes both axes logarithmic. */
  logarithmic?: boolean;
}

// A logarithmic axis ends at a round number. By default, uPlot would extend it to a power of ten.
const LOG_SCALE: uPlot.Scale = {
  distr: 3,
  range: (_, min, max) => (min > 0 ? uPlot.rangeLog(min, max, 10, false) : [1, 10]),
};
const BAND_ALPHA = "2e";

const banded = (lines: Line[]) => lines.filter((line) => line.spreads);

/** A series for each line, and then two for the edges of each band. */
export function dataOf({ lines, logarithmic }: Drawing): uPlot.AlignedData {
  // A canvas does not draw a line to a point that is very far outside it.
  const farthest = logarithmic ? Infinity : 100 * topOf(lines);
  const edge = ({ steps, values, spreads }: Line, side: number): uPlot.AlignedData => [
    steps,
    values.map((value, index) => Math.min(farthest, Math.max(value / 100, value + side * (spreads?.[index] ?? 0)))),
  ];
  const tables = [
    ...lines.map((line) => edge(line, 0)),
    ...banded(lines).flatMap((line) => [edge(line, 1), edge(line, -1)]),
  ];
  return tables.length > 0 ? uPlot.join(tables) : [[]];
}

function yScale(latest: () => Drawing): uPlot.Scale {
  if (latest().logarithmic) return LOG_SCALE;
  if (latest().fromZero) return { range: (_, __, top) => [0, top * 1.1 || 1] };
  return {
    range(_, min, max) {
      if (min == null) return [0, 1];
      const top = topOf(latest().lines);
      return uPlot.rangeNum(Math.min(min, top), Math.min(max, top), 0.1, true);
    },
  };
}

/** `latest` gives the drawing as it is now. Its values may change while the chart lives, but not its lines' looks. */
export function optionsOf(latest: () => Drawing, width: number): uPlot.Options {
  const { lines, height, format, logarithmic } = latest();
  const axis = { stroke: styleToken("muted"), font: `12px ${styleToken("font")}`, ticks: { show: false }, gap: 8 };
  const firstEdge = (band: number) => 1 + lines.length + 2 * band;
  const edge: uPlot.Series = {
    class: "edge",
    width: 0,
    stroke: "transparent",
    spanGaps: true,
    points: { show: false },
  };
  const series = ({ label, color, dotted }: Line, index: number): uPlot.Series => ({
    label,
    stroke: styleToken(color),
    width: dotted ? 2 : 1.5,
    spanGaps: true,
    points: {
      show: () => (latest().lines[index]?.steps.length ?? 0) < (dotted ? 50 : 2),
      size: 7,
      fill: styleToken(color),
    },
    value(plot) {
      // The index that uPlot would pass is that of the line's own nearest point, not the cursor's.
      const at = plot.cursor.idx ?? null;
      const line = latest().lines[index];
      return line ? readingAt(line, plot.data[0].at(at ?? -1) ?? 0, at === null, format) : "";
    },
  });
  return {
    width,
    height,
    padding: [10, 24, 0, 0],
    cursor: { y: false, points: { size: (_, index) => (index > lines.length ? 0 : 7) } },
    scales: { x: { time: false, ...(logarithmic && LOG_SCALE) }, y: yScale(latest) },
    axes: [
      {
        ...axis,
        size: 30,
        space: 80,
        grid: { show: false },
        values: (_, splits) => splits.map((at) => (Number.isInteger(at) ? whole(at) : "")),
      },
      {
        ...axis,
        size: 58,
        space: logarithmic ? 14 : 36,
        values: (_, splits) => splits.map((at) => (at === null ? "" : tick(at))),
        grid: { stroke: styleToken("line"), width: 1 },
      },
    ],
    series: [
      { label: t().step, value: (plot, step) => whole(step ?? plot.data[0].at(-1)) },
      ...lines.map(series),
      ...banded(lines).flatMap(() => [{ ...edge }, { ...edge }]),
    ],
    bands: banded(lines).map(({ color }, band) => ({
      series: [firstEdge(band), firstEdge(band) + 1],
      fill: styleToken(color) + BAND_ALPHA,
    })),
    hooks: {
      // A click on a line in the legend hides its band too.
      setSeries: [
        (plot, index, { show }) => {
          const band = banded(lines).findIndex((line) => line === lines[(index ?? 0) - 1]);
          if (band < 0 || show === undefined) return;
          for (const side of [0, 1]) plot.setSeries(firstEdge(band) + side, { show });
        },
      ],
    },
  };
}
