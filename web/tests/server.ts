import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";
import type { Job } from "../src/api/types.ts";

export const ROOT = resolve(import.meta.dirname, "../..");
export const BUILD = join(ROOT, "build/release");
export const CARD = { name: "NVIDIA GeForce RTX 2070", totalMb: 8192, freeMb: 5923 };

/** Trains in a moment. */
export const TINY = { d_model: 16, n_heads: 2, num_blocks: 1, batch_size: 4, seq_len: 16, steps: 20, device: "cpu" };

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

  setFree(mb: number) {
    const cards = join(this.folder, "cards");
    writeFileSync(`${cards}.new`, `GPU-aaaa1111-0000-4000-8000-000000000000 ${CARD.totalMb} ${mb} 0 0 ${CARD.name}\n`);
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

  /** A library that cannot be loaded hides any real driver too. */
  async restartWithoutDriver() {
    await this.stop();
    writeFileSync(join(this.folder, "libcuda.so.1"), "");
    this.env.LD_LIBRARY_PATH = this.folder;
    await this.start();
  }

  async call(method: string, path: string, body?: object) {
    const response = await fetch(`${this.url}/api/language-mode${path}`, {
      method,
      headers: { Authorization: `Bearer ${this.token}` },
      body: body && JSON.stringify(body),
    });
    return response.json();
  }

  async jobs(): Promise<Job[]> {
    return (await this.call("GET", "/jobs")).jobs;
  }

  /** The ended job. */
  train(fields: object = {}): Promise<Job> {
    return this.call("POST", "/train", { ...TINY, ...fields });
  }

  /** Workers outlive their server, so they are ended first. */
  async close() {
    const live = async () => (await this.jobs()).filter(({ state }) => state === "starting" || state === "running");
    for (const job of await live()) await this.call("POST", `/jobs/${job.job_id}/cancel`);
    await expect.poll(live).toEqual([]);
    await this.stop();
    rmSync(this.folder, { recursive: true, maxRetries: 5 });
  }
}
