import { type Signal, signal } from "@preact/signals";
import type { Query } from "../api/client.ts";
import { type Resource, useResource } from "../api/poll.ts";
import { allPages } from "../api/routes.ts";
import type { Words } from "../i18n/en.ts";
import { route } from "../shell/router.ts";
import type { Option } from "../ui/Control.tsx";
import { pageOf, shownPage } from "./Pager.tsx";

export interface Filter<T> {
  options(): Option[];
  valueOf(item: T): string;
}

/** What an item is sorted by, lowest first. One with nothing goes last. */
export type SortKey<T> = (item: T) => number | string | null;

/** All that differs between the list of jobs and that of models. */
export interface ListKind<T> {
  name: "jobs" | "models";
  /** A page, newest first. */
  load(query: Query, signal: AbortSignal): Promise<{ items: T[]; total: number }>;
  /** How long to wait before loading these again. */
  pause(items: T[]): number;
  remove(id: string): Promise<unknown>;
  idOf(item: T): string;
  titleOf(item: T): string;
  /** What a search looks through. */
  wordsOf(item: T): unknown[];
  filters: Record<string, Filter<T>>;
  orders: Partial<Record<keyof Words["orders"], SortKey<T>>>;
}

export interface List<T> extends Resource<{ items: T[]; total: number }> {
  kind: ListKind<T>;
  /** A search, a filter or an order is in use. */
  isArranged: boolean;
  /** The title of each ticked item, by its id. */
  ticks: Signal<Record<string, string>>;
}

// They are outside any component, so that they are still there after a look at one of the items.
const ticks = { jobs: signal<Record<string, string>>({}), models: signal<Record<string, string>>({}) };

export function untick(list: keyof typeof ticks, ids: string[]): void {
  ticks[list].value = Object.fromEntries(Object.entries(ticks[list].value).filter(([id]) => !ids.includes(id)));
}

const parameter = (name: string) => route.value.query.get(name) ?? "";
const folded = (text: string) => text.normalize("NFKC").toLowerCase();

function compare(a: number | string | null, b: number | string | null): number {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  return typeof a === "string" ? a.localeCompare(String(b), undefined, { numeric: true }) : a - Number(b);
}

/** The items that the address asks for, in its order. */
function arranged<T>({ wordsOf, filters, orders }: ListKind<T>, all: T[]): T[] {
  const terms = folded(parameter("search")).split(/\s+/);
  const matching = all.filter((item) => {
    const words = folded(wordsOf(item).join(" "));
    const passes = ([name, filter]: [string, Filter<T>]) => ["", filter.valueOf(item)].includes(parameter(name));
    return terms.every((term) => words.includes(term)) && Object.entries(filters).every(passes);
  });
  if (parameter("order") === "oldest") return matching.reverse();
  const key = Object.entries(orders).find(([name]) => name === parameter("order"))?.[1];
  return key ? matching.sort((a, b) => compare(key(a), key(b))) : matching;
}

/**
 * One page of a list. The server gives pages of the plain list. To search, filter or sort, the page loads all of it,
 * and refreshes a long one less often.
 */
export function useList<T>(kind: ListKind<T>): List<T> {
  const isArranged = ["search", "order", ...Object.keys(kind.filters)].some(parameter);
  const page = shownPage();
  const key = isArranged ? "all" : String(page.offset);
  const load = async (signal: AbortSignal) => {
    if (!isArranged) return { key, ...(await kind.load(page, signal)) };
    const items = await allPages((query) => kind.load(query, signal));
    return { key, items, total: items.length };
  };
  const resource = useResource(load, ({ items }) => kind.pause(items) + 10 * items.length, key);
  const loaded = resource.data?.key === key ? resource.data : undefined;
  const matching = isArranged && loaded && arranged(kind, loaded.items);
  return {
    ...resource,
    data: matching ? { items: pageOf(matching), total: matching.length } : loaded,
    ...{ kind, isArranged },
    ticks: ticks[kind.name],
  };
}
