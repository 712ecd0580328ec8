import { t } from "../i18n/index.ts";
import { useKept } from "../shell/kept.ts";
import { seriesToken } from "../shell/theme.ts";

/** The most lines in one chart: one for each colour that can be told apart. */
export const MOST_DRAWN = 8;

export interface Drawn {
  ids: string[];
  /** Nothing for one that is not drawn. */
  colorOf(id: string): string | undefined;
  toggle(id: string): void;
}

/** Which of `all` a chart draws: the first few, until the user ticks others. Each keeps its colour meanwhile. */
export function useDrawn(keptAs: string, all: string[]): Drawn {
  const chosen = useKept<string[] | undefined>(keptAs, undefined);
  const wanted = chosen.value ?? all;
  // A place for each colour, which is empty while that colour is free.
  const places = Array.from({ length: MOST_DRAWN }, (_, at) => all.find((id) => id === wanted[at]) ?? "");
  return {
    ids: places.filter(Boolean),
    colorOf: (id) => (places.includes(id) ? seriesToken(places.indexOf(id)) : undefined),
    toggle(id) {
      chosen.value = places.includes(id) ? places.with(places.indexOf(id), "") : places.with(places.indexOf(""), id);
    },
  };
}

/** A tick in its line's colour. */
export function DrawnTick({ drawn, id, title }: { drawn: Drawn; id: string; title: string }) {
  const color = drawn.colorOf(id);
  return (
    <input
      type="checkbox"
      aria-label={t().draw(title)}
      style={{ accentColor: color && `var(--${color})` }}
      checked={color !== undefined}
      disabled={!color && drawn.ids.length === MOST_DRAWN}
      onChange={() => drawn.toggle(id)}
    />
  );
}
