import { useEffect } from "preact/hooks";
import { whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { addressWith, go, replaceAddress, route } from "../shell/router.ts";
import { Button } from "../ui/Button.tsx";

const PAGE_SIZE = 25;

/** The part of a list that the address names. */
export function shownPage(): { limit: number; offset: number } {
  const page = Number(/^[1-9]\d{0,5}$/.exec(route.value.query.get("page") ?? "") ?? 1);
  return { limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE };
}

export function pageOf<T>(all: T[]): T[] {
  const { limit, offset } = shownPage();
  return all.slice(offset, offset + limit);
}

export function Pager({ total }: { total: number }) {
  const page = shownPage().offset / PAGE_SIZE + 1;
  const last = Math.max(1, Math.ceil(total / PAGE_SIZE));
  const address = (to: number) => addressWith({ page: to > 1 ? String(to) : "" });
  // Deleting can empty the last page.
  useEffect(() => {
    if (page > last) replaceAddress(address(last));
  }, [page, last]);
  if (last === 1) return null;
  return (
    <nav class="actions end" aria-label={t().pages}>
      <span class="muted">
        {whole(page)} / {whole(last)}
      </span>
      <Button disabled={page === 1} label={t().previous} onClick={() => go(address(page - 1))} />
      <Button disabled={page >= last} label={t().next} onClick={() => go(address(page + 1))} />
    </nav>
  );
}
