import { useRef } from "preact/hooks";
import { unlessGone } from "../api/error.ts";
import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Job, Metrics } from "../api/types.ts";
import { isLive } from "../jobs/job.tsx";
import { metricsPause } from "../jobs/metrics.ts";

/** A job's metrics stay the same for as long as this does, unless it is live. */
const versionOf = ({ job_id, ended_at }: Job) => `${job_id} ${ended_at}`;

/** The metrics of several jobs, by id. Only those of the live ones are loaded again. */
export function useMetrics(jobs: Job[], points?: number): Record<string, Metrics | undefined> | undefined {
  const ended = useRef(new Map<string, Metrics | undefined>());
  const latest = useRef(jobs);
  latest.current = jobs;
  const load = async (job: Job, signal: AbortSignal): Promise<[string, Metrics | undefined]> => {
    const metrics = ended.current.get(versionOf(job)) ?? (await unlessGone(api.metrics(job.job_id, signal, points)));
    if (!isLive(job)) ended.current.set(versionOf(job), metrics);
    return [job.job_id, metrics];
  };
  return useResource(
    async (signal) => Object.fromEntries(await Promise.all(jobs.map((job) => load(job, signal)))),
    (all) => {
      const pauses = latest.current.flatMap((job) => {
        const metrics = all[job.job_id];
        return (metrics && metricsPause(job, metrics)) ?? [];
      });
      return pauses.length > 0 ? Math.max(...pauses) : undefined;
    },
    jobs.map(versionOf).join(),
  ).data;
}
