// scripts/generate_types.py writes this file from /openapi.json. Do not edit it.

/** A sweep, with the entries that were missing and are now queued. */
export type AddedSweep = {
  name: string;
  combinations: number;
  entry_ids: Array<string>;
};

/** Whether a request fits, in MiB. `fits` is null when the report is unchecked, which allows a launch. */
export type Capacity = {
  checked: boolean;
  fits: boolean | null;
  reason: string | null;
  reason_message: Message | null;
  device: Device;
  gpu_index: number | null;
  gpu_name: string | null;
  gpu_uuid: string | null;
  available_mb: number | null;
  total_mb: number | null;
  required_mb: number | null;
  planned_mb: number | null;
  reserve_mb: number | null;
  optimizer_mb: number | null;
  activation_mb: number | null;
  parameters: number | null;
  vocab_size: number | null;
  effective_seq_len: number;
  breakdown: Array<Part>;
  remedies: Array<Remedy>;
  processes: Array<Process>;
  hypothetical: boolean;
  ranks: number;
  disk_mb: number | null;
  other_gpus: Array<OtherGpu>;
  estimated_seconds: number | null;
  notes: Array<Message>;
};

/** A GPU. A launch uses the `selected` one, unless its `gpu` names another that is `visible`. */
export type Card = {
  gpu_index: number | null;
  gpu_name: string | null;
  gpu_uuid: string;
  available_mb: number | null;
  total_mb: number | null;
  reason: string | null;
  reason_message: Message | null;
  processes: Array<Process>;
  selected: boolean;
  visible: boolean;
};

/** What was removed from the home folder, or would be. */
export type Cleanup = {
  freed_bytes: number;
  checkpoint_bytes: number;
  text_bytes: number;
  leftover_bytes: number;
  busy: boolean;
  dry_run: boolean;
  paths: Array<string>;
};

/** The request's fields, defaults and presets, and the server's limits. */
export type Config = {
  version: string;
  default_device: Device;
  gpu_found: boolean;
  defaults: Request;
  presets: { [key: string]: Request };
  fields: Array<Field>;
  generation: GenerateOptions;
  limits: Limits;
};

/** A stored text. One that is `damaged` can only be deleted or added again, and `error` says why. */
export type Dataset = {
  dataset_id: string;
  name: string;
  bytes: number;
  documents: number;
  preview: string;
  created_at: string;
  summary: string;
  summary_message: Message;
  files: number;
  text_field: string | null;
  empty_records: number;
  left_out_files: number;
  left_out: string | null;
  validation_dataset: string | null;
  damaged: boolean;
  error: string | null;
};

/** The datasets, newest first. */
export type Datasets = {
  datasets: Array<Dataset>;
};

/** The id of what was deleted. */
export type Deleted = {
  deleted: string;
};

/** `code` names the sentence in `message`, and `arguments` has the values in it. */
export type Detail = {
  message: string;
  kind: string;
  code: string;
  arguments: { [key: string]: string | Message };
  fields?: { [key: string]: string };
  field_messages?: { [key: string]: Message };
  capacity?: Capacity;
  request?: Request;
};

export type Device = "cuda" | "cpu";

/** The host and its cards. `reason` says why no card is selected. */
export type Devices = {
  default_device: Device;
  gpu_found: boolean;
  reason: string | null;
  reason_message: Message | null;
  host: Host;
  devices: Array<Card>;
};

/** A job, model, dataset or other entry of the home folder. */
export type DiskItem = {
  path: string;
  name: string | null;
  bytes: number;
};

/** What takes the room in the home folder. */
export type DiskUsage = {
  home: string;
  total_bytes: number;
  job_bytes: number;
  model_bytes: number;
  text_bytes: number;
  tokenizer_bytes: number;
  other_bytes: number;
  cleanable_bytes: number;
  free_bytes: number | null;
  largest: Array<DiskItem>;
};

/** The body of every failure. */
export type Error = {
  detail: Detail;
};

export type ErrorKind = "invalid_request" | "does_not_fit" | "not_found" | "conflict" | "too_large" | "out_of_memory" | "cuda_unavailable" | "diverged" | "disk_full" | "damaged" | "unavailable" | "io" | "killed" | "internal";

/** The text to evaluate on, and how. */
export type EvaluateOptions = {
  dataset?: string;
  seq_len?: number | null;
  stride?: number | null;
  precision?: "mixed" | "fp32";
  device?: "cuda" | "cpu";
  texts?: Array<string>;
};

/** A model's figures on every token of a text but the first. */
export type Evaluation = {
  loss: number;
  perplexity: number;
  word_perplexity: number | null;
  bits_per_byte: number | null;
  unknown_token_share: number;
  tokens: number;
  words: number;
  seq_len: number;
  stride: number;
  precision: string;
  firing_rates: { [key: string]: number } | null;
  synaptic_operations_per_token: number | null;
  operations_per_token: Operations;
  energy_pj_per_token: number;
  non_spiking_twin: Twin;
  text_summary: string;
};

/** Why a job failed. */
export type Failure = {
  kind: ErrorKind;
  message: string;
  code: string;
  arguments: { [key: string]: string | Message };
};

/** One field of the request, with all that a form needs to show it. */
export type Field = {
  name: string;
  flag: string;
  type: FieldType;
  help: string;
  valid: string;
  default: number | string | null;
  default_rule: string | null;
  default_rule_message: Message | null;
  minimum: number | null;
  maximum: number | null;
  above_minimum: boolean;
  choices: Array<string> | null;
  pattern: string | null;
  nullable: boolean;
  primary: boolean;
  inherited: boolean;
  size: boolean;
};

export type FieldType = "integer" | "number" | "choice" | "text" | "boolean";

export type FinishReason = "length" | "end_token" | "stop";

/** How to continue a prompt. */
export type GenerateOptions = {
  prompt?: string;
  max_tokens?: number;
  temperature?: number;
  top_k?: number;
  top_p?: number;
  seed?: number | null;
  device?: "cuda" | "cpu";
  ignore_eos?: boolean;
  raster?: boolean;
  stop?: Array<string> | string;
};

/** `text` is what follows the prompt. */
export type Generation = {
  model_id: string | null;
  prompt: string;
  text: string;
  tokens: number;
  tokens_per_second: number | null;
  seed: number;
  finish_reason: FinishReason;
  raster: Raster | null;
};

/** The host's memory, and the threads that a job would use. */
export type Host = {
  available_mb: number | null;
  total_mb: number | null;
  threads: number;
};

/** A training run, as the store last saw it. */
export type Job = {
  job_id: string;
  state: JobState;
  request: Request;
  capacity: Capacity;
  step: number;
  steps: number | null;
  train_loss: number | null;
  validation_loss: number | null;
  tokens_per_second: number | null;
  peak_memory_mb: number | null;
  model_id: string | null;
  error: Failure | null;
  phase: string | null;
  seconds_left: number | null;
  checkpoint_step: number | null;
  unknown_token_share: number | null;
  bits_per_byte: number | null;
  cancel_requested: boolean;
  out: string | null;
  host: string;
  worker_pid: number | null;
  created_at: string;
  ended_at: string | null;
  resumable: boolean;
  best_model_id: string | null;
  best_validation_loss: number | null;
  best_step: number | null;
  damaged: boolean;
  text_summary: string | null;
  text_summary_message: Message | null;
  owner: string | null;
  version: string | null;
};

export type JobState = "starting" | "running" | "completed" | "failed" | "cancelled" | "interrupted";

/** A page of jobs, newest first. */
export type Jobs = {
  jobs: Array<Job>;
  total: number;
  limit: number;
  offset: number;
};

/** The most that one call may ask for. */
export type Limits = {
  upload_bytes: number;
  max_tokens: number;
  prompt_bytes: number;
  page_size: number;
};

/** A sentence in English, with the code that names it and the values that it mentions. */
export type Message = {
  message: string;
  code: string;
  arguments: { [key: string]: string | Message };
};

/** One step of a job, or the mean of several. */
export type Metric = {
  step: number;
  train_loss: number | null;
  validation_loss: number | null;
  validation_step: number | null;
  learning_rate: number | null;
  gradient_norm: number | null;
  tokens_per_second: number | null;
  firing_rates: { [key: string]: number } | null;
};

/** A job's figures by step. `more` says to ask again after the last row. */
export type Metrics = {
  job_id: string;
  layers: Array<string>;
  steps_per_row: number;
  more: boolean;
  metrics: Array<Metric>;
};

/** A trained model. */
export type Model = {
  model_id: string;
  job_id: string | null;
  name: string | null;
  request: Request;
  parameters: number;
  vocab_size: number;
  steps: number;
  train_loss: number | null;
  validation_loss: number | null;
  base_model_id: string | null;
  bytes: number;
  created_at: string;
  damaged: boolean;
  changed_files: Array<string>;
};

/** A page of models, newest first. */
export type Models = {
  models: Array<Model>;
  total: number;
  limit: number;
  offset: number;
};

/** An estimate of the whole model's operations for one token. */
export type Operations = {
  accumulates: number;
  multiply_accumulates: number;
  parts: { [key: string]: PartOperations };
};

/** Another visible card, and whether the request would fit there. */
export type OtherGpu = {
  gpu_index: number | null;
  gpu_uuid: string;
  gpu_name: string | null;
  available_mb: number | null;
  fits: boolean | null;
};

/** One use of the planned memory. */
export type Part = {
  name: string;
  mb: number;
};

/** One part's operations, summed over the blocks. */
export type PartOperations = {
  accumulates: number;
  multiply_accumulates: number;
};

/** A process that holds memory on the card. */
export type Process = {
  pid: number;
  name: string | null;
  used_mb: number | null;
  job_id?: string;
  owner?: string;
};

/** The entries that wait or whose job is live, in the order of arrival. */
export type Queue = {
  entries: Array<QueueEntry>;
  others: Array<Waiter>;
};

/** A request that waits for its turn, or that has become a job. */
export type QueueEntry = {
  entry_id: string;
  position: number | null;
  request: Request;
  waiting_for: string | null;
  waiting_for_message: Message | null;
  job_id: string | null;
  expected_start: string | null;
  sweep: string | null;
  parallel: number;
  added_at: string;
};

/** The spikes behind the first 256 new tokens. */
export type Raster = {
  time_steps: number;
  tokens: Array<string>;
  layers: Array<RasterLayer>;
};

/** `spikes` has 16 hexadecimal digits for each token and time step; bit c is channel c. */
export type RasterLayer = {
  name: string;
  channels: number;
  shown: number;
  firing_rate: number;
  spikes: string;
};

/** The largest value of `field` that would fit if it alone changed. */
export type Remedy = {
  field: string;
  value: number;
  required_mb: number;
};

/** How many waiting entries of a sweep were removed. */
export type RemovedSweep = {
  name: string;
  removed: number;
};

/** What to train. Every field has a default. */
export type Request = {
  architecture?: "dense_chronospike" | "sparse_event_memory";
  d_model?: number;
  n_heads?: number;
  num_blocks?: number;
  time_steps?: number;
  batch_size?: number;
  seq_len?: number;
  tokenizer?: string;
  neuron_type?: "LIF" | "EvoLIF" | "Izhikevich" | "ILIF" | "ReLU";
  learning_rate?: number;
  optimizer?: "adamw" | "muon";
  steps?: number | null;
  epochs?: number | null;
  device?: "cuda" | "cpu";
  gpu?: number | string | null;
  precision?: "mixed" | "fp32";
  micro_batch_size?: number;
  connectivity?: number;
  threshold?: number;
  leak?: number;
  firing_penalty?: number;
  dropout?: number;
  dataset?: string | null;
  validation_fraction?: number;
  validation_dataset?: string | null;
  eval_every?: number | null;
  eval_tokens?: number;
  name?: string | null;
  base_model_id?: string | null;
  seed?: number;
  weight_decay?: number;
  warmup_steps?: number | null;
  grad_clip?: number;
  checkpoint_every?: number | null;
};

/** The log-likelihood, in nats, of a document's tokens after its first. */
export type Score = {
  log_likelihood: number;
  tokens: number;
};

/** The documents to score, and how. */
export type ScoreOptions = {
  dataset?: string;
  seq_len?: number | null;
  stride?: number | null;
  precision?: "mixed" | "fp32";
  device?: "cuda" | "cpu";
  lines?: boolean;
  texts?: Array<string>;
};

/** A score for each document, in their order. */
export type Scores = {
  scores: Array<Score>;
  seq_len: number;
  stride: number;
  text_summary: string | null;
};

/** A script for sbatch. */
export type SlurmArray = {
  script: string;
};

/** A mean over seeds, and the sample standard deviation. */
export type Spread = {
  mean: number;
  std: number | null;
};

/** One run for each combination of the values in `vary`. */
export type Sweep = {
  name: string;
  vary: { [key: string]: Array<number | string> };
  request?: Request;
};

/** A sweep's results so far. */
export type SweepReport = {
  name: string;
  rows: Array<SweepRow>;
  best_by: string | null;
};

/** The runs that differ only in their seed. `runs` counts the completed. */
export type SweepRow = {
  settings: { [key: string]: unknown };
  runs: number;
  waiting: number;
  live: number;
  stopped: number;
  train_loss: Spread | null;
  validation_loss: Spread | null;
  bits_per_byte: Spread | null;
  firing_rate: Spread | null;
  tokens_per_second: Spread | null;
  best: boolean;
  job_ids: Array<string>;
};

/** A sweep, and how many of its entries still wait. */
export type SweepSummary = {
  name: string;
  entries: number;
  waiting: number;
};

/** The sweeps, newest first. */
export type Sweeps = {
  sweeps: Array<SweepSummary>;
};

/** `available` is false for a well-known tokenizer that is not fetched yet. */
export type Tokenizer = {
  name: string;
  vocab_size: number;
  source: string;
  available: boolean;
  damaged: boolean;
  error: string | null;
};

/** The tokenizer to fetch. */
export type TokenizerName = {
  name: string;
};

/** The tokenizers. */
export type Tokenizers = {
  tokenizers: Array<Tokenizer>;
};

/** The same model with neurons that do not spike. */
export type Twin = {
  operations_per_token: Operations;
  energy_pj_per_token: number;
};

/** Another home's queue, or a launch, that waits for a device. */
export type Waiter = {
  device: string;
  account: string;
  since: string;
};
