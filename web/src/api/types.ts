// The parts of the server's answers that the page reads. docs/http.md describes them all.

export type Value = string | number;
export type Request = Record<string, Value | null>;

export interface Field {
  name: string;
  flag: string;
  type: "integer" | "number" | "choice" | "text";
  help: string;
  default: Value | null;
  default_rule: string | null;
  choices: string[] | null;
  primary: boolean;
  inherited: boolean;
}

export interface Config {
  version: string;
  default_device: string;
  gpu_found: boolean;
  fields: Field[];
  presets: Record<string, Request>;
  generation: Request;
  limits: { upload_bytes: number; page_size: number };
}

export interface Remedy {
  field: string;
  value: number;
  required_mb: number;
}

export interface Report {
  checked: boolean;
  fits: boolean | null;
  reason: string | null;
  device: string;
  gpu_index: number | null;
  gpu_name: string | null;
  available_mb: number | null;
  total_mb: number | null;
  required_mb: number | null;
  planned_mb: number | null;
  reserve_mb: number | null;
  parameters: number | null;
  vocab_size: number | null;
  breakdown: { name: string; mb: number }[];
  remedies: Remedy[];
  processes: { pid: number; name: string | null; used_mb: number | null }[];
}

export type JobState = "starting" | "running" | "completed" | "failed" | "cancelled" | "interrupted";

export interface Job {
  job_id: string;
  state: JobState;
  request: Request;
  capacity: Report;
  step: number;
  steps: number | null;
  train_loss: number | null;
  validation_loss: number | null;
  tokens_per_second: number | null;
  peak_memory_mb: number | null;
  model_id: string | null;
  error: { kind: string; message: string } | null;
  phase: string | null;
  seconds_left: number | null;
  checkpoint_step: number | null;
  unknown_token_share: number | null;
  cancel_requested: boolean;
  resumable: boolean;
  host: string;
  created_at: string;
}

export interface MetricsRow {
  step: number;
  train_loss: number | null;
  validation_loss: number | null;
  learning_rate: number | null;
  gradient_norm: number | null;
  tokens_per_second: number | null;
  firing_rates: Record<string, number> | null;
}

export interface Metrics {
  layers: string[];
  steps_per_row: number;
  metrics: MetricsRow[];
}

export interface Dataset {
  dataset_id: string;
  name: string;
  bytes: number;
  documents: number | null;
  preview: string;
}

export interface Model {
  model_id: string;
  job_id: string | null;
  name: string | null;
  request: Request;
  parameters: number;
  vocab_size: number;
  steps: number;
  validation_loss: number | null;
  base_model_id: string | null;
  bytes: number;
  created_at: string;
}

export interface RasterLayer {
  name: string;
  channels: number;
  shown: number;
  firing_rate: number;
  spikes: string;
}

export interface Raster {
  time_steps: number;
  tokens: string[];
  layers: RasterLayer[];
}

export interface Generation {
  prompt: string;
  text: string;
  tokens: number;
  tokens_per_second: number;
  seed: number;
  raster: Raster | null;
}

export interface Tokenizer {
  name: string;
  vocab_size: number;
  available: boolean;
}
