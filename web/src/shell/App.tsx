import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { isLocked } from "../api/client.ts";
import { recoveries, useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import { ComparePage } from "../compare/ComparePage.tsx";
import { TrainPage } from "../form/TrainPage.tsx";
import { t } from "../i18n/index.ts";
import { JobList } from "../jobs/JobList.tsx";
import { JobPage } from "../jobs/JobPage.tsx";
import { ModelList } from "../models/ModelList.tsx";
import { ModelPage } from "../models/ModelPage.tsx";
import { QueuePage } from "../queue/QueuePage.tsx";
import { SweepPage } from "../queue/SweepPage.tsx";
import { useDatasetPoll } from "../text/datasets.ts";
import { Empty, PageHead, Pending } from "../ui/states.tsx";
import { Banners } from "./Banners.tsx";
import { Header } from "./Header.tsx";
import { holdScroll, keepFocusIn } from "./place.ts";
import { arrival, route } from "./router.ts";
import { TokenPage } from "./TokenPage.tsx";
import { useOnChange } from "./useOnChange.ts";

function Screen({ config }: { config: Config }) {
  useDatasetPoll();
  const { section, id, query } = route.value;
  const compared = [...new Set(query.get("jobs")?.match(/[^,]+/g))];
  const name = query.get("name");
  if (section === "") return <TrainPage config={config} />;
  if (section === "jobs") return id ? <JobPage key={id} {...{ config, id }} /> : <JobList />;
  if (section === "models") return id ? <ModelPage key={id} {...{ config, id }} /> : <ModelList config={config} />;
  if (section === "compare" && compared.length > 0) return <ComparePage key={compared.join()} ids={compared} />;
  if (section === "queue") return <QueuePage config={config} />;
  if (section === "sweeps" && name) return <SweepPage key={name} name={name} />;
  return (
    <>
      <PageHead title={t().notFound} />
      <Empty icon="question" title={t().noSuchPage} />
    </>
  );
}

function Session() {
  // A server that is back after a silence may be a new one, with another answer.
  const { data: config, error } = useResource(api.config, () => undefined, String(recoveries.value));
  return (
    <>
      {config ? <Screen config={config} /> : <Pending error={error} />}
      <Banners />
    </>
  );
}

export function App() {
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    if (main.current) keepFocusIn(main.current);
  }, []);
  useLayoutEffect(() => holdScroll(arrival.value.top), [arrival.value]);
  // A screen reader reads a new screen from its start, unless the screen has placed the focus itself.
  useOnChange(`${route.value.section}/${route.value.id}`, () => {
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  });
  return (
    <>
      <Header />
      <main ref={main} class="stack" tabIndex={-1}>
        {isLocked.value ? <TokenPage /> : <Session />}
      </main>
    </>
  );
}
