import { t } from "../i18n/index.ts";
import { saveFile } from "../shell/files.ts";
import { styleToken } from "../shell/theme.ts";
import type { Line } from "./lines.ts";

const MARGIN = 20;
/** The height of a line of text. */
export const ROW = 22;

export interface Sheet {
  context: CanvasRenderingContext2D;
  /** Writes a line of text whose row starts at `y`, squeezed if it is wider than `width`. */
  write(text: string, x: number, y: number, width: number): void;
}

/** Saves a PNG in the present theme: the title, and under it what `draw` puts in a space of this size. */
export function savePicture(title: string, width: number, height: number, draw: (sheet: Sheet) => void): void {
  const canvas = document.createElement("canvas");
  const scale = Math.min(devicePixelRatio, 16_000 / width);
  canvas.width = scale * (width + 2 * MARGIN);
  canvas.height = scale * (height + ROW + 2 * MARGIN);
  const context = canvas.getContext("2d");
  if (!context) return;
  const write: Sheet["write"] = (text, x, y, most) => {
    context.fillStyle = styleToken("text");
    context.fillText(text, x, y + ROW / 2, most);
  };
  context.fillStyle = styleToken("card");
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.scale(scale, scale);
  context.translate(MARGIN, MARGIN + ROW);
  context.textBaseline = "middle";
  context.font = `600 15px ${styleToken("font")}`;
  write(title, 0, -ROW, width);
  context.font = `12px ${styleToken("font")}`;
  draw({ context, write });
  canvas.toBlob((picture) => picture && saveFile(picture, `${title}.png`));
}

/** The legend is not on the chart's own canvas, so it is drawn again here. */
export function saveChart(title: string, plot: HTMLCanvasElement, lines: Line[]): void {
  const { clientWidth: width, clientHeight: height } = plot;
  savePicture(title, width, height + ROW * (1 + lines.length), ({ context, write }) => {
    context.drawImage(plot, 0, 0, width, height);
    write(t().step, width / 2, height, width / 2);
    lines.forEach(({ label, color }, index) => {
      const y = height + ROW * (1 + index);
      context.fillStyle = styleToken(color);
      context.fillRect(0, y + ROW / 2 - 2, 18, 4);
      write(label, 26, y, width - 26);
    });
  });
}
