import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { language, t } from "../i18n/index.ts";
import { isDark } from "../shell/theme.ts";
import { Button } from "../ui/Button.tsx";
import { Segments } from "../ui/Segments.tsx";
import { Card } from "../ui/states.tsx";
import { topOf } from "./lines.ts";
import { type Drawing, dataOf, optionsOf } from "./options.ts";
import { saveChart } from "./picture.ts";

/** Keeps a uPlot of the drawing in `box`. */
function usePlot(drawing: Drawing, title: string) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useRef(drawing);
  latest.current = drawing;
  const looks = drawing.lines.map(({ label, color, spreads }) => [label, color, !spreads]);

  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return;
    const options = optionsOf(() => latest.current, element.clientWidth);
    const chart = new uPlot(options, dataOf(drawing), element);
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: drawing.height }));
    observer.observe(element);
    plot.current = chart;
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, [JSON.stringify([title, looks, drawing.logarithmic, isDark.value, language.value])]);

  useLayoutEffect(() => {
    const chart = plot.current;
    if (!chart) return;
    const { min, max } = chart.scales.x ?? {};
    const steps = chart.data[0];
    const isZoomed = min != null && max != null && (min > (steps[0] ?? min) || max < (steps.at(-1) ?? max));
    chart.setData(dataOf(drawing), !isZoomed);
    if (isZoomed) chart.redraw();
  }, [drawing.lines]);
  return { box, plot };
}

interface Props extends Omit<Drawing, "logarithmic"> {
  title: string;
  tools?: ComponentChildren;
  /** Notes under the chart. */
  children?: ComponentChildren;
}

/** Lines over the step number. Dragging zooms, and a double click zooms out. */
export function ChartCard({ title, tools, children, ...drawing }: Props) {
  const { lines, fromZero } = drawing;
  const [scale, setScale] = useState<"linear" | "log">("linear");
  const logarithmic = !fromZero && scale === "log";
  const { box, plot } = usePlot({ ...drawing, logarithmic }, title);
  const top = logarithmic ? Infinity : topOf(lines);
  const cut = lines.filter(({ values }) => values.some((value) => value > top)).map(({ label }) => label);
  const save = () => {
    const shown = lines.filter((_, index) => plot.current?.series[index + 1]?.show);
    if (plot.current) saveChart(title, plot.current.ctx.canvas, shown);
  };
  return (
    <Card
      title={title}
      tools={
        <div class="actions">
          {tools}
          {!fromZero && (
            <Segments
              label={t().scale}
              options={["linear", "log"]}
              chosen={scale}
              caption={(option) => t()[option]}
              onChoose={setScale}
            />
          )}
          <Button compact icon="picture" label={t().savePicture} onClick={save} />
        </div>
      }
    >
      <figure class="chart" aria-label={title}>
        <div ref={box} />
      </figure>
      {cut.length > 0 && <p class="help">{t().offTheChart(cut.join(", "))}</p>}
      {children}
    </Card>
  );
}
