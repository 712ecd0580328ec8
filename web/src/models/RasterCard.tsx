import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Raster, RasterLayer } from "../api/types.ts";
import { percent, whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { isDark, seriesToken, styleToken } from "../shell/theme.ts";
import { Card, Scroller } from "../ui/states.tsx";

const ROW_PIXELS = 2;
const DIGITS = 16;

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

/** A row for each neuron, and under each token a column for each of its time steps. */
export function RasterCard({ raster: { time_steps, tokens, layers } }: { raster: Raster }) {
  const blocks = [...new Set(layers.map(blockOf))];
  const [block, setBlock] = useState(blocks[0]);
  // Wide enough for most tokens' text, in whole pixels for each time step.
  const lengths = tokens.map((token) => token.length).sort((a, b) => a - b);
  const wanted = Math.max(16, 7.5 * (lengths[Math.floor(0.9 * lengths.length)] ?? 1));
  const tokenWidth = time_steps * Math.ceil(wanted / time_steps);
  const tools = blocks.length > 1 && (
    <div class="control">
      <select aria-label={t().block} value={block} onChange={(event) => setBlock(event.currentTarget.value)}>
        {blocks.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </div>
  );
  return (
    <Card title={t().spikes} tools={tools}>
      <p class="help">{t().rasterHelp(whole(tokens.length), time_steps)}</p>
      <Scroller label={t().raster}>
        <div class="raster" style={{ "--token": `${tokenWidth}px`, width: `${tokenWidth * tokens.length}px` }}>
          <div class="tokens" aria-hidden="true">
            {tokens.map((token, index) => (
              <span key={index} title={token}>
                {visible(token)}
              </span>
            ))}
          </div>
          {layers
            .filter((layer) => blockOf(layer) === block)
            .map((layer, index) => (
              <div key={layer.name}>
                <p class="help">
                  <code>{layer.name}</code>{" "}
                  {t().layerNote(percent(layer.firing_rate, 1), layer.shown, whole(layer.channels))}
                </p>
                <Spikes layer={layer} color={seriesToken(index)} />
              </div>
            ))}
        </div>
      </Scroller>
    </Card>
  );
}
