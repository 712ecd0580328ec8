import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { whole } from "../i18n/format.ts";
import { language, t } from "../i18n/index.ts";
import { isDark, styleToken } from "../shell/theme.ts";

export interface Line {
  label: string;
  /** A colour token's name. */
  color: string;
  /** Marks each point, for a figure that is measured only now and then. */
  dotted?: boolean;
  steps: number[];
  values: number[];
}

interface Props {
  label: string;
  lines: Line[];
  height: number;
  format(value: number | null | undefined): string;
  fromZero?: boolean;
  /** Makes both axes logarithmic. */
  logarithmic?: boolean;
}

// A logarithmic axis ends at a round number. By default, uPlot would extend it to a power of ten.
const LOG_SCALE: uPlot.Scale = {
  distr: 3,
  range: (_, min, max) => (min > 0 ? uPlot.rangeLog(min, max, 10, false) : [1, 10]),
};

function options({ lines, height, format, fromZero, logarithmic }: Props, width: number): uPlot.Options {
  const axis = { stroke: styleToken("muted"), font: `12px ${styleToken("font")}`, ticks: { show: false }, gap: 8 };
  const tick = new Intl.NumberFormat(language.value, { notation: "compact", maximumSignificantDigits: 4 });
  const values = (_: uPlot, splits: (number | null)[]) => splits.map((at) => (at === null ? "" : tick.format(at)));
  return {
    width,
    height,
    padding: [10, 24, 0, 0],
    cursor: { y: false },
    scales: {
      x: { time: false, ...(logarithmic && LOG_SCALE) },
      y: logarithmic ? LOG_SCALE : fromZero ? { range: (_, __, top) => [0, top * 1.1 || 1] } : {},
    },
    axes: [
      {
        ...axis,
        size: 30,
        space: 80,
        grid: { show: false },
        values: (_, splits) => splits.map((at) => (Number.isInteger(at) ? whole(at) : "")),
      },
      { ...axis, size: 48, space: logarithmic ? 14 : 36, values, grid: { stroke: styleToken("line"), width: 1 } },
    ],
    series: [
      { label: t().step, value: (plot, step) => whole(step ?? plot.data[0].at(-1)) },
      ...lines.map(
        ({ label, color, dotted }): uPlot.Series => ({
          label,
          stroke: styleToken(color),
          width: dotted ? 2 : 1.5,
          spanGaps: true,
          points: dotted
            ? { show: (plot, index) => countOf(plot.data[index]) < 50, size: 7, fill: styleToken(color) }
            : { show: false },
          // The line's last value at or before the cursor, or its last of all.
          value: (plot, _, index, at) =>
            format(Array.from(plot.data[index] ?? []).findLast((value, row) => value != null && row <= (at ?? row))),
        }),
      ),
    ],
  };
}

function countOf(values: Iterable<number | null | undefined> = []): number {
  return Array.from(values).filter((value) => value != null).length;
}

/** Lines over the step number. Dragging zooms, and a double click zooms out. */
export function Chart(props: Props) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const data = () => uPlot.join(props.lines.map(({ steps, values }) => [steps, values]));
  const look = JSON.stringify([props.lines.map(({ label }) => label), props.logarithmic, isDark.value, language.value]);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const chart = new uPlot(options(props, element.clientWidth), data(), element);
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: props.height }));
    observer.observe(element);
    plot.current = chart;
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, [look]);

  useLayoutEffect(() => {
    const chart = plot.current;
    if (!chart) return;
    const { min, max } = chart.scales.x ?? {};
    const steps = chart.data[0];
    const isZoomed = min != null && max != null && (min > (steps[0] ?? min) || max < (steps.at(-1) ?? max));
    chart.setData(data(), !isZoomed);
    if (isZoomed) chart.redraw();
  }, [props.lines]);

  return (
    <figure class="chart" aria-label={props.label}>
      <div ref={box} />
    </figure>
  );
}
