import { ApiError, unlessGone } from "../api/error.ts";
import { t } from "../i18n/index.ts";
import { Button } from "../ui/Button.tsx";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { Scroller } from "../ui/states.tsx";
import { type List, untick } from "./useList.ts";

/** A box that ticks these items: one row's, or the whole page's. */
export function Tick<T>({ list, items, label }: { list: List<T>; items: T[]; label: string }) {
  const { kind, ticks } = list;
  const ids = items.map(kind.idOf);
  const isTicked = ids.every((id) => id in ticks.value);
  const toggle = () => {
    if (isTicked) return untick(list.kind.name, ids);
    ticks.value = { ...ticks.value, ...Object.fromEntries(items.map((item) => [kind.idOf(item), kind.titleOf(item)])) };
  };
  return <input type="checkbox" aria-label={label} checked={isTicked} onChange={toggle} />;
}

/** Those that cannot be deleted stay ticked, and the dialog says why. */
async function deleteTicked<T>(list: List<T>): Promise<void> {
  const refusals: ApiError[] = [];
  for (const id of Object.keys(list.ticks.value)) {
    try {
      await unlessGone(list.kind.remove(id));
      untick(list.kind.name, [id]);
    } catch (cause) {
      refusals.push(ApiError.from(cause));
      if (refusals.at(-1)?.status === 0) break;
    }
  }
  list.reload();
  if (refusals.length > 0) throw ApiError.several(refusals);
}

/** What can be done with the ticked items, on this page or any other. */
export function TickActions<T>({ list, consequence }: { list: List<T>; consequence: string }) {
  const ticked = Object.entries(list.ticks.value);
  const isNone = ticked.length === 0;
  return (
    <>
      <ConfirmButton
        icon="trash"
        disabled={isNone}
        label={t().deleteTicked(ticked.length)}
        question={t().deleteTickedQuestion(ticked.length)}
        consequence={consequence}
        action={() => deleteTicked(list)}
      >
        <Scroller class="scroller verbatim" label={t().ticked}>
          {ticked.map(([id, title]) => (
            <p key={id}>
              {title} {title !== id && <small>{id}</small>}
            </p>
          ))}
        </Scroller>
      </ConfirmButton>
      <Button
        compact
        icon="close"
        label={t().untick}
        disabled={isNone}
        onClick={() => untick(list.kind.name, Object.keys(list.ticks.value))}
      />
    </>
  );
}
