import { address, call, download, type Query, upload } from "./client.ts";
import type {
  Capacity,
  Config,
  Dataset,
  Datasets,
  Generation,
  Job,
  Jobs,
  Metrics,
  Model,
  Models,
  Tokenizer,
  Tokenizers,
} from "./types.ts";
import type { Values } from "./values.ts";

/** About one point for each pixel of a wide chart, however long the run. */
const CHART_POINTS = 1500;

export const LAUNCH_PATH = "/train/start";

export const api = {
  config: (signal: AbortSignal) => call<Config>("GET", "/config", { signal }),
  capacity: (body: Values, query: Query, signal: AbortSignal) =>
    call<Capacity>("POST", "/training-capacity", { body, query, signal }),
  launch: (body: Values) => call<Job>("POST", LAUNCH_PATH, { body }),

  jobs: (query: Query, signal: AbortSignal) => call<Jobs>("GET", "/jobs", { query, signal }),
  job: (id: string, signal: AbortSignal) => call<Job>("GET", `/jobs/${encodeURIComponent(id)}`, { signal }),
  cancelJob: (id: string, force: boolean) =>
    call<Job>("POST", `/jobs/${id}/cancel`, { query: { force: String(force) } }),
  resumeJob: (id: string) => call<Job>("POST", `/jobs/${id}/resume`),
  deleteJob: (id: string) => call("DELETE", `/jobs/${id}`),
  metrics: (id: string, signal: AbortSignal) =>
    call<Metrics>("GET", `/jobs/${id}/metrics`, { query: { max_points: CHART_POINTS }, signal }),
  saveMetrics: (id: string) => download(`/jobs/${id}/metrics`, { format: "csv" }, `${id}.csv`),

  datasets: (signal: AbortSignal) => call<Datasets>("GET", "/datasets", { signal }),
  addDataset: (file: File, reading: Query, signal: AbortSignal, onProgress: (share: number) => void) =>
    upload<Dataset>(address("/datasets", { name: file.name, ...reading }), file, signal, onProgress),
  deleteDataset: (id: string) => call("DELETE", `/datasets/${id}`),

  tokenizers: (signal: AbortSignal) => call<Tokenizers>("GET", "/tokenizers", { signal }),
  fetchTokenizer: (name: string) => call<Tokenizer>("POST", "/tokenizers", { body: { name } }),

  models: (query: Query, signal: AbortSignal) => call<Models>("GET", "/models", { query, signal }),
  model: (id: string, signal: AbortSignal) => call<Model>("GET", `/models/${id}`, { signal }),
  deleteModel: (id: string) => call("DELETE", `/models/${id}`),
  saveModel: (id: string) => download(`/models/${id}/download`, {}, `${id}.tar`),
  exportModel: (id: string) => download(`/models/${id}/download`, { format: "transformers" }, `${id}-transformers.tar`),
  importModel: (file: File) => upload<Model>(address("/models"), file, new AbortController().signal, () => {}),
  generate: (id: string, options: Values, signal: AbortSignal) =>
    call<Generation>("POST", `/models/${id}/generate`, { body: { ...options, raster: true }, signal }),
};
