import type { ComponentChildren } from "preact";
import { t } from "../i18n/index.ts";
import { addressWith, replaceAddress, route } from "../shell/router.ts";
import { type Option, SelectControl, TextControl } from "../ui/Control.tsx";
import type { IconName } from "../ui/Icon.tsx";
import { Empty, Pending } from "../ui/states.tsx";
import { Pager } from "./Pager.tsx";
import { Tick } from "./ticks.tsx";
import type { List, ListKind } from "./useList.ts";

/** The search, the filters and the order. They are kept in the address. */
function Tools<T>({ kind }: { kind: ListKind<T> }) {
  const bound = (name: string) => ({
    name,
    label: t().listTools[name],
    value: route.value.query.get(name) ?? "",
    onInput: (text: string) => replaceAddress(addressWith({ [name]: text, page: "" })),
  });
  const orders = Object.entries(t().orders).filter(([name]) => name === "oldest" || name in kind.orders);
  return (
    <search class="list-tools">
      <TextControl {...bound("search")} inputMode="search" placeholder={t().searchHint} />
      {Object.entries(kind.filters).map(([name, filter]) => (
        <SelectControl key={name} {...bound(name)} options={[["", t().all], ...filter.options()]} />
      ))}
      <SelectControl {...bound("order")} options={[["", t().newestFirst] as Option, ...orders]} />
    </search>
  );
}

interface Props<T> {
  list: List<T>;
  empty: { icon: IconName; title: string; hint: string };
  /** The cells of the table's head, and those of an item's row. Each follows the cell with the tick. */
  head: ComponentChildren;
  cells(item: T): ComponentChildren;
}

function Table<T>({ list, head, cells, items }: Props<T> & { items: T[] }) {
  const { idOf, titleOf } = list.kind;
  return (
    <div class="card flush">
      <table>
        <thead>
          <tr>
            <td class="pick">
              <Tick {...{ list, items }} label={t().tickPage} />
            </td>
            {head}
          </tr>
        </thead>
        <tbody>
          {items.map((item) => (
            <tr key={idOf(item)}>
              <td class="pick">
                <Tick list={list} items={[item]} label={t().tick(titleOf(item))} />
              </td>
              {cells(item)}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** One page of a list, or what stands in for it while it is loading or empty. */
export function ListView<T>(props: Props<T>) {
  const { list, empty } = props;
  const { data, error } = list;
  if (data?.total === 0 && !list.isArranged) {
    return (
      <Empty icon={empty.icon} title={empty.title}>
        <p>{empty.hint}</p>
        <a class="button primary" href="#/">
          {t().setUpRun}
        </a>
      </Empty>
    );
  }
  return (
    <>
      <Tools kind={list.kind} />
      {route.value.query.get("order") === "validation_loss" && <p class="help">{t().lossesCompare}</p>}
      {!data && <Pending error={error} />}
      {data &&
        (data.total > 0 ? <Table {...props} items={data.items} /> : <Empty icon="question" title={t().noMatch} />)}
      {data && <Pager total={data.total} />}
    </>
  );
}
