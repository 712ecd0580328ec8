import { address, call, type Query } from "./client.ts";
import { type Download, type Sending, upload } from "./files.ts";
import type {
  AddedSweep,
  Capacity,
  Config,
  Dataset,
  Datasets,
  Devices,
  Evaluation,
  Generation,
  Job,
  Jobs,
  Metrics,
  Model,
  Models,
  Queue,
  QueueEntry,
  Sweep,
  SweepReport,
  Sweeps,
  Tokenizer,
  Tokenizers,
} from "./types.ts";
import type { Values } from "./values.ts";

/** About one point for each pixel of a wide chart, however long the run. */
const CHART_POINTS = 1500;

export const LAUNCH_PATH = "/train/start";

const sweepPath = (name: string) => `/sweeps/${encodeURIComponent(name)}`;

export const api = {
  config: (signal: AbortSignal) => call<Config>("GET", "/config", { signal }),
  devices: (signal: AbortSignal) => call<Devices>("GET", "/devices", { signal }),
  capacity: (body: Values, query: Query, signal: AbortSignal) =>
    call<Capacity>("POST", "/training-capacity", { body, query, signal }),
  launch: (body: Values, key: string, signal: AbortSignal) =>
    call<Job>("POST", LAUNCH_PATH, { body, query: { key }, signal }),

  jobs: (query: Query, signal: AbortSignal) => call<Jobs>("GET", "/jobs", { query, signal }),
  job: (id: string, signal: AbortSignal) => call<Job>("GET", `/jobs/${encodeURIComponent(id)}`, { signal }),
  cancelJob: (id: string, force: boolean) =>
    call<Job>("POST", `/jobs/${id}/cancel`, { query: { force: String(force) } }),
  resumeJob: (id: string, gpu?: string) => call<Job>("POST", `/jobs/${id}/resume`, { query: { gpu } }),
  deleteJob: (id: string) => call("DELETE", `/jobs/${id}`),
  metrics: (id: string, signal: AbortSignal, max_points = CHART_POINTS) =>
    call<Metrics>("GET", `/jobs/${id}/metrics`, { query: { max_points }, signal }),

  queue: (signal: AbortSignal) => call<Queue>("GET", "/queue", { signal }),
  entry: (id: string, signal: AbortSignal) => call<QueueEntry>("GET", `/queue/${id}`, { signal }),
  enqueue: (body: Values, key: string, signal: AbortSignal) =>
    call<QueueEntry>("POST", "/queue", { body, query: { key }, signal }),
  removeEntry: (id: string) => call("DELETE", `/queue/${id}`),

  sweeps: (signal: AbortSignal) => call<Sweeps>("GET", "/sweeps", { signal }),
  sweep: (name: string, signal: AbortSignal) => call<SweepReport>("GET", sweepPath(name), { signal }),
  addSweep: (body: Sweep) => call<AddedSweep>("POST", "/sweeps", { body }),
  removeSweep: (name: string) => call("DELETE", sweepPath(name)),

  datasets: (signal: AbortSignal) => call<Datasets>("GET", "/datasets", { signal }),
  addDataset: (file: File, reading: Query, sending: Sending) =>
    upload<Dataset>(address("/datasets", { name: file.name, ...reading }), file, sending),
  deleteDataset: (id: string) => call("DELETE", `/datasets/${id}`),

  tokenizers: (signal: AbortSignal) => call<Tokenizers>("GET", "/tokenizers", { signal }),
  fetchTokenizer: (name: string) => call<Tokenizer>("POST", "/tokenizers", { body: { name } }),

  models: (query: Query, signal: AbortSignal) => call<Models>("GET", "/models", { query, signal }),
  model: (id: string, signal: AbortSignal) => call<Model>("GET", `/models/${id}`, { signal }),
  deleteModel: (id: string) => call("DELETE", `/models/${id}`),
  importModel: (file: File, query: Query, sending: Sending) => upload<Model>(address("/models", query), file, sending),
  generate: (id: string, options: Values, signal: AbortSignal) =>
    call<Generation>("POST", `/models/${id}/generate`, { body: { ...options, raster: true }, signal }),
  evaluate: (id: string, body: Values, signal: AbortSignal) =>
    call<Evaluation>("POST", `/models/${id}/evaluate`, { body, signal }),
};

export const downloads = {
  metrics: (id) => ({ path: `/jobs/${id}/metrics`, query: { format: "csv" }, fileName: `${id}.csv` }),
  sweep: (name) => ({ path: sweepPath(name), query: { format: "csv" }, fileName: `${name}.csv` }),
  model: (id) => ({ path: `/models/${id}/download`, fileName: `${id}.tar` }),
  transformers: (id) => ({
    path: `/models/${id}/download`,
    query: { format: "transformers" },
    fileName: `${id}-transformers.tar`,
  }),
} satisfies Record<string, (id: string) => Download>;

const LARGEST_PAGE = 1000;

/** Every item of a list that the server gives in pages. */
export async function allPages<T>(page: (query: Query) => Promise<{ items: T[]; total: number }>): Promise<T[]> {
  const all: T[] = [];
  for (let offset = 0, total = 1; offset < total; offset += LARGEST_PAGE) {
    const next = await page({ limit: LARGEST_PAGE, offset });
    all.push(...next.items);
    total = next.total;
  }
  return all;
}
