import type { Job } from "../api/types.ts";
import { validationTextOf } from "../text/datasets.ts";

// A loss is for each token, so it cannot be compared across tokenizers. Bits per byte can be.

const differ = (jobs: Job[], what: (job: Job) => unknown) => new Set(jobs.map(what)).size > 1;

export const tokenizersDiffer = (jobs: Job[]) =>
  differ(jobs, ({ request, capacity }) => `${request.tokenizer} ${capacity.vocab_size}`);
export const trainingTextsDiffer = (jobs: Job[]) => differ(jobs, ({ request }) => request.dataset);
export const validationTextsDiffer = (jobs: Job[]) => differ(jobs, ({ request }) => validationTextOf(request));

/** What turns the job's losses into bits per byte, if that is known. */
export function bitsScale({ request, bits_per_byte, validation_loss }: Job): number | undefined {
  if (bits_per_byte !== null && validation_loss) return bits_per_byte / validation_loss;
  return request.tokenizer === "byte" ? Math.LOG2E : undefined;
}

/** The completed run with the lowest figure, where all the completed runs can be compared. */
export function bestOf(jobs: Job[]): Job | undefined {
  const done = jobs.filter((job) => job.state === "completed");
  const figure = tokenizersDiffer(done) ? "bits_per_byte" : "validation_loss";
  if (done.length < 2 || validationTextsDiffer(jobs) || done.some((job) => job[figure] === null)) return undefined;
  return done.toSorted((a, b) => Number(a[figure]) - Number(b[figure]))[0];
}
