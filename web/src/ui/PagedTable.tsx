import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { Resource } from "../api/poll.ts";
import { whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { go, route } from "../shell/router.ts";
import { Button } from "./Button.tsx";
import type { IconName } from "./Icon.tsx";
import { Empty, Pending } from "./states.tsx";

const PAGE_SIZE = 25;

/** The part of a list that the address names. */
export function shownPage(): { limit: number; offset: number } {
  const page = Number(/^[1-9]\d{0,5}$/.exec(route.value.query.get("page") ?? "") ?? 1);
  return { limit: PAGE_SIZE, offset: (page - 1) * PAGE_SIZE };
}

function Pager({ total }: { total: number }) {
  const page = shownPage().offset / PAGE_SIZE + 1;
  const last = Math.max(1, Math.ceil(total / PAGE_SIZE));
  const hash = (to: number) => `#/${route.value.section}?page=${to}`;
  // Deleting can empty the last page.
  useEffect(() => {
    if (page > last) location.replace(hash(last));
  }, [page, last]);
  if (last === 1) return null;
  return (
    <nav class="actions end" aria-label={t().pages}>
      <span class="muted">
        {whole(page)} / {whole(last)}
      </span>
      <Button disabled={page === 1} onClick={() => go(hash(page - 1))}>
        {t().newer}
      </Button>
      <Button disabled={page >= last} onClick={() => go(hash(page + 1))}>
        {t().older}
      </Button>
    </nav>
  );
}

interface Props {
  list: Resource<{ total: number }>;
  empty: { icon: IconName; title: string; hint: string };
  /** The table's head and body. */
  children: ComponentChildren;
}

/** One page of a list, or what stands in for it while it is loading or empty. */
export function PagedTable({ list: { data, error }, empty, children }: Props) {
  if (!data) return <Pending error={error} />;
  if (data.total === 0) {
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
      <div class="card flush">
        <table>{children}</table>
      </div>
      <Pager total={data.total} />
    </>
  );
}
