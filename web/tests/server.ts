import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";
import type { Dataset, Job } from "../src/api/types.ts";

export const ROOT = resolve(import.meta.dirname, "../..");
export const BUILD = join(ROOT, "build/release");
export const CARD = { name: "NVIDIA GeForce RTX 2070", totalMb: 8192, freeMb: 5923 };

/** Trains in a moment. */
export const TINY = { d_model: 16, n_heads: 2, num_blocks: 1, batch_size: 4, seq_len: 16, steps: 20, device: "cpu" };

export const ENDLESS = { steps: 100_000_000 };
export const VERSE = Array.from({ length: 200 }, (_, line) => `The spikes go on, line ${line}.\n`).join("");

/** The real `spikefit serve`, with a home of its own and the stand-in driver showing one card. */
export class Server {
  readonly folder = mkdtempSync(join(tmpdir(), "spikefit-page-"));
  readonly env: NodeJS.ProcessEnv;
  url = "";
  token = "";
  private child?: ChildProcess;

  constructor(settings: Record<string, string>) {
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^(SPIKEFIT_TOKEN|DEVICE|\w+_VISIBLE_DEVICES)$/.test(name),
    );
    this.env = {
      ...Object.fromEntries(inherited),
      SPIKEFIT_HOME: join(this.folder, "home"),
      LD_LIBRARY_PATH: join(BUILD, "stand-in"),
      STAND_IN_CARDS: join(this.folder, "cards"),
      OMP_NUM_THREADS: "1",
      ...settings,
    };
    this.setFree(CARD.freeMb);
  }

  /** With `secondMb`, there is a second card. */
  setFree(mb: number, secondMb?: number) {
    const cards = join(this.folder, "cards");
    const first = `GPU-aaaa1111-0000-4000-8000-000000000000 ${CARD.totalMb} ${mb} 0 0 ${CARD.name}\n`;
    const second = `GPU-bbbb2222-0000-4000-8000-000000000001 23034 ${secondMb} 1 0 NVIDIA L4\n`;
    writeFileSync(`${cards}.new`, secondMb === undefined ? first : first + second);
    renameSync(`${cards}.new`, cards);
  }

  /** A second start takes the first one's port. */
  async start() {
    const port = this.url ? new URL(this.url).port : "0";
    const child = spawn(join(BUILD, "bin/spikefit"), ["serve", "--port", port], { env: this.env });
    this.child = child;
    let log = "";
    child.stderr.on("data", (piece) => {
      log += piece;
    });
    for await (const line of createInterface(child.stdout)) {
      this.url = line.replace("listening on ", "");
      this.token = this.env.SPIKEFIT_TOKEN ?? readFileSync(join(this.folder, "home/token"), "utf8").trim();
      return;
    }
    throw new Error(`spikefit serve did not start: ${log}`);
  }

  async stop() {
    if (this.child?.kill("SIGKILL")) await once(this.child, "exit");
  }

  /** The driver is asked for its cards only at the start. */
  async restartWithSecondCard(freeMb: number) {
    await this.stop();
    this.setFree(CARD.freeMb, freeMb);
    await this.start();
  }

  /** A library that cannot be loaded hides any real driver too. */
  async restartWithoutDriver() {
    await this.stop();
    writeFileSync(join(this.folder, "libcuda.so.1"), "");
    this.env.LD_LIBRARY_PATH = this.folder;
    await this.start();
  }

  async call(method: string, path: string, body?: object | string) {
    const response = await fetch(`${this.url}/api/language-mode${path}`, {
      method,
      headers: { Authorization: `Bearer ${this.token}` },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    return response.json();
  }

  async jobs(): Promise<Job[]> {
    return (await this.call("GET", "/jobs")).jobs;
  }

  job(id: string): Promise<Job> {
    return this.call("GET", `/jobs/${id}`);
  }

  upload(name: string, text: string): Promise<Dataset> {
    return this.call("POST", `/datasets?name=${name}`, text);
  }

  /** The job, once it has taken a step. */
  async launch(fields: object): Promise<Job> {
    const { job_id } = await this.call("POST", "/train/start", { ...TINY, ...fields });
    await expect.poll(async () => (await this.job(job_id)).step).toBeGreaterThan(1);
    return this.job(job_id);
  }

  async cancel(id: string) {
    await this.call("POST", `/jobs/${id}/cancel`);
    await expect.poll(async () => (await this.job(id)).state).toBe("cancelled");
  }

  /** Runs a sweep of two learning rates and two seeds to its end. */
  async sweep(name: string) {
    const request = { ...TINY, eval_every: 5 };
    await this.call("POST", "/sweeps?parallel=4", {
      name,
      request,
      vary: { learning_rate: [0.002, 0.02], seed: [1, 2] },
    });
    await expect.poll(async () => (await this.call("GET", "/queue")).entries).toEqual([]);
  }

  /** The ended job. */
  train(fields: object = {}): Promise<Job> {
    return this.call("POST", "/train", { ...TINY, ...fields });
  }

  /** Workers outlive their server, so they are ended first. */
  async close() {
    for (const { entry_id } of (await this.call("GET", "/queue")).entries)
      await this.call("DELETE", `/queue/${entry_id}`);
    const live = async () => (await this.jobs()).filter(({ state }) => state === "starting" || state === "running");
    for (const job of await live()) await this.call("POST", `/jobs/${job.job_id}/cancel`);
    await expect.poll(live).toEqual([]);
    await this.stop();
    rmSync(this.folder, { recursive: true, maxRetries: 5 });
  }
}
