import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Raster, RasterLayer } from "../api/types.ts";
import { ROW, savePicture } from "../chart/picture.ts";
import { percent, whole } from "../i18n/format.ts";
import { language, t } from "../i18n/index.ts";
import { isDark, seriesToken, styleToken } from "../shell/theme.ts";
import { Button } from "../ui/Button.tsx";
import { Card, Scroller } from "../ui/states.tsx";

const ROW_PIXELS = 2;
const DIGITS = 16;
/** In pixels. The text of a token that is wider still ends in an ellipsis. */
const WIDEST_TOKEN = 160;
const NARROWEST_PICTURE = 400;

/** One canvas pixel for each time step and channel. The style sheet stretches it. */
function Spikes({ layer, color }: { layer: RasterLayer; color: string }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const columns = layer.spikes.length / DIGITS;
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    context.clearRect(0, 0, columns, layer.shown);
    context.fillStyle = styleToken(color);
    for (let column = 0; column < columns; column++) {
      for (let channel = 0; channel < layer.shown; channel++) {
        const digit = layer.spikes.charAt((column + 1) * DIGITS - 1 - (channel >> 2));
        if ((Number.parseInt(digit, 16) >> (channel & 3)) & 1) context.fillRect(column, channel, 1, 1);
      }
    }
  }, [layer, color, isDark.value]);
  return (
    <canvas
      ref={canvas}
      width={columns}
      height={layer.shown}
      style={{ height: `${layer.shown * ROW_PIXELS}px` }}
      role="img"
      aria-label={t().rasterOf(layer.name)}
    />
  );
}

/** "blocks.0" for blocks.0.qkv. */
const blockOf = ({ name }: RasterLayer) => name.replace(/\.[^.]*$/, "");

const visible = (token: string) => token.replaceAll(" ", "·").replaceAll("\n", "↵").replaceAll("\t", "→");

/** The width in pixels of the widest token's text, as it is laid out in whatever fonts the browser has. */
function widestIn(box: HTMLElement | null): number {
  const range = document.createRange();
  const widths = [...(box?.querySelectorAll(".tokens span") ?? [])].map((span) => {
    range.selectNodeContents(span);
    return range.getBoundingClientRect().width;
  });
  return Math.max(0, ...widths);
}

const noteOf = (layer: RasterLayer) => t().layerNote(percent(layer.firing_rate, 1), layer.shown, whole(layer.channels));

function saveRaster(tokens: string[], tokenWidth: number, layers: RasterLayer[], canvases: HTMLCanvasElement[]): void {
  const width = tokenWidth * tokens.length;
  const height = layers.reduce((sum, layer) => sum + ROW + layer.shown * ROW_PIXELS, ROW);
  const space = Math.max(width, NARROWEST_PICTURE);
  savePicture(t().raster, space, height, ({ context, write }) => {
    context.imageSmoothingEnabled = false;
    for (const [index, token] of tokens.entries()) write(visible(token), index * tokenWidth, 0, tokenWidth);
    let y = ROW;
    for (const [index, layer] of layers.entries()) {
      write(`${layer.name} ${noteOf(layer)}`, 0, y, space);
      const canvas = canvases[index];
      if (canvas) context.drawImage(canvas, 0, y + ROW, width, layer.shown * ROW_PIXELS);
      y += ROW + layer.shown * ROW_PIXELS;
    }
  });
}

/** A row for each neuron, and under each token a column for each of the time steps that produced it. */
export function RasterCard({ raster: { time_steps, tokens, layers } }: { raster: Raster }) {
  const blocks = [...new Set(layers.map(blockOf))];
  const [block, setBlock] = useState(blocks[0]);
  const shown = layers.filter((layer) => blockOf(layer) === block);
  const box = useRef<HTMLDivElement>(null);
  const [widest, setWidest] = useState(0);
  useLayoutEffect(() => setWidest(widestIn(box.current)), [tokens, language.value]);
  // Room for the tokens' text, in whole pixels for each time step.
  const wanted = Math.min(WIDEST_TOKEN, Math.max(14, widest) + 2);
  const tokenWidth = time_steps * Math.ceil(wanted / time_steps);
  const save = () => saveRaster(tokens, tokenWidth, shown, [...(box.current?.querySelectorAll("canvas") ?? [])]);
  const tools = (
    <div class="actions">
      {blocks.length > 1 && (
        <div class="control">
          <select aria-label={t().block} value={block} onChange={(event) => setBlock(event.currentTarget.value)}>
            {blocks.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </div>
      )}
      <Button compact icon="picture" label={t().savePicture} onClick={save} />
    </div>
  );
  return (
    <Card title={t().spikes} tools={tools}>
      <p class="help">
        {t().rasterHelp(whole(tokens.length), time_steps)} {tokens.includes("") && t().partTokens}
      </p>
      <Scroller label={t().raster}>
        <div
          ref={box}
          class="raster"
          style={{ "--token": `${tokenWidth}px`, width: `${tokenWidth * tokens.length}px` }}
        >
          <div class="tokens" aria-hidden="true">
            {tokens.map((token, index) => (
              <span key={index} title={token}>
                {visible(token)}
              </span>
            ))}
          </div>
          {shown.map((layer, index) => (
            <div key={layer.name}>
              <p class="help">
                <code>{layer.name}</code> {noteOf(layer)}
              </p>
              <Spikes layer={layer} color={seriesToken(index)} />
            </div>
          ))}
        </div>
      </Scroller>
    </Card>
  );
}
