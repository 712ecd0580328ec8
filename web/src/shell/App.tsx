import { useEffect, useRef } from "preact/hooks";
import { connection } from "../api/client.ts";
import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import { TrainPage } from "../form/TrainPage.tsx";
import { t } from "../i18n/index.ts";
import { ComparePage, MAX_COMPARED } from "../jobs/ComparePage.tsx";
import { JobList } from "../jobs/JobList.tsx";
import { JobPage } from "../jobs/JobPage.tsx";
import { ModelList } from "../models/ModelList.tsx";
import { ModelPage } from "../models/ModelPage.tsx";
import { Empty, Notice, PageHead, Pending } from "../ui/states.tsx";
import { Header } from "./Header.tsx";
import { route } from "./router.ts";
import { TokenPage } from "./TokenPage.tsx";

function Screen({ config }: { config: Config }) {
  const { section, id, query } = route.value;
  const compared = [...new Set(query.get("jobs")?.match(/[^,]+/g))].slice(0, MAX_COMPARED);
  if (section === "") return <TrainPage config={config} />;
  if (section === "jobs") return id ? <JobPage key={id} {...{ config, id }} /> : <JobList />;
  if (section === "models") return id ? <ModelPage key={id} {...{ config, id }} /> : <ModelList />;
  if (section === "compare" && compared.length > 0) return <ComparePage key={compared.join()} ids={compared} />;
  return (
    <>
      <PageHead title={t().notFound} />
      <Empty icon="question" title={t().noSuchPage} />
    </>
  );
}

function Session() {
  // When the server stops answering, /config is polled until it is back. The new server's answer may differ.
  const isGone = connection.value === "gone";
  const { data: config, error } = useResource(api.config, () => undefined, String(isGone));
  return (
    <>
      {isGone && (
        <div class="banner">
          <Notice tone="bad">
            <strong>{t().serverGone}</strong> {t().serverGoneHint}
          </Notice>
        </div>
      )}
      {config ? <Screen config={config} /> : <Pending error={error} />}
    </>
  );
}

export function App() {
  const main = useRef<HTMLElement>(null);
  const place = `${route.value.section}/${route.value.id}`;
  const lastPlace = useRef(place);
  // A new screen starts at the top, and a screen reader reads from there, as with a new document.
  useEffect(() => {
    if (place === lastPlace.current) return;
    lastPlace.current = place;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);
  return (
    <>
      <Header />
      <main ref={main} class="stack" tabIndex={-1}>
        {connection.value === "locked" ? <TokenPage /> : <Session />}
      </main>
    </>
  );
}
