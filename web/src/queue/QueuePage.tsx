import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config, QueueEntry, SweepSummary } from "../api/types.ts";
import { cardName, useCards } from "../capacity/cards.ts";
import { moment, NONE, whole } from "../i18n/format.ts";
import { t, translate } from "../i18n/index.ts";
import { summaryOf } from "../jobs/request.tsx";
import { Pager, pageOf } from "../list/Pager.tsx";
import { addressOf, sweepAddress } from "../shell/router.ts";
import { ConfirmButton } from "../ui/Dialog.tsx";
import { Card, Empty, PageHead, Pending } from "../ui/states.tsx";
import { NewSweepButton } from "./NewSweep.tsx";

interface Props {
  /** Puts the cards' names in place of their UUIDs, by which the queue knows them. */
  named(text: string): string;
  onRemoved(): void;
}

function Row({ entry, named, onRemoved }: Props & { entry: QueueEntry }) {
  const { entry_id: id, request, job_id, sweep, waiting_for_message, expected_start } = entry;
  const title = request.name || id;
  return (
    <tr>
      <td class="pick muted">{whole(entry.position)}</td>
      <th scope="row">
        {sweep ? <a href={sweepAddress(sweep)}>{title}</a> : title} {request.name && <small class="id">{id}</small>}
        <small>{summaryOf(request)}</small>
      </th>
      <td class="prose">
        {job_id ? (
          <a href={addressOf(job_id)}>{t().startedAs(job_id)}</a>
        ) : (
          named(translate(waiting_for_message ?? NONE))
        )}
        {expected_start && <small>{t().expectedStart(moment(expected_start))}</small>}
      </td>
      <td>
        <div class="row-actions">
          {!job_id && (
            <ConfirmButton
              compact
              icon="trash"
              label={t().remove}
              question={t().removeQuestion(title)}
              consequence={t().removeConsequence}
              action={() => api.removeEntry(id).then(onRemoved)}
            />
          )}
        </div>
      </td>
    </tr>
  );
}

function Entries({ entries, ...props }: Props & { entries: QueueEntry[] }) {
  if (entries.length === 0) {
    return (
      <Empty icon="queue" title={t().nothingWaits}>
        <p>{t().nothingWaitsHint}</p>
      </Empty>
    );
  }
  return (
    <>
      <div class="card flush">
        <table class="entries">
          <thead>
            <tr>
              <th class="pick">{t().position}</th>
              <th scope="col">{t().run}</th>
              <th scope="col">{t().state}</th>
              <td />
            </tr>
          </thead>
          <tbody>
            {pageOf(entries).map((entry) => (
              <Row key={entry.entry_id} entry={entry} {...props} />
            ))}
          </tbody>
        </table>
      </div>
      <Pager total={entries.length} />
    </>
  );
}

function Sweeps({ sweeps }: { sweeps: SweepSummary[] }) {
  return (
    <Card title={t().sweeps}>
      <dl class="request">
        {sweeps.map(({ name, entries, waiting }) => (
          <div key={name}>
            <dt>
              <a href={sweepAddress(name)}>{name}</a>
            </dt>
            <dd>{t().sweepCounts(whole(entries), whole(waiting))}</dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

export function QueuePage({ config }: { config: Config }) {
  const { data, error, reload } = useResource(
    async (signal) => ({ ...(await api.queue(signal)), ...(await api.sweeps(signal)) }),
    ({ entries }) => (entries.length > 0 ? 2000 + 10 * entries.length : 5000),
  );
  const cards = useCards();
  const named = (text: string) => cards.reduce((said, card) => said.replaceAll(card.gpu_uuid, cardName(card)), text);
  const others = data?.others.map(({ account, device }) => `${account} (${named(device)})`) ?? [];
  return (
    <>
      <PageHead title={t().queue} lede={t().queueLede}>
        <NewSweepButton config={config} />
      </PageHead>
      {data ? <Entries entries={data.entries} named={named} onRemoved={reload} /> : <Pending error={error} />}
      {others.length > 0 && <p class="help">{t().othersWait(others.join(", "))}</p>}
      {data && data.sweeps.length > 0 && <Sweeps sweeps={data.sweeps} />}
    </>
  );
}
