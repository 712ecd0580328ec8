// What the page says of jobs and models is so.
import type { Page } from "@playwright/test";
import type { Job } from "../src/api/types.ts";
import { badge, button, field, hold, link, test } from "./fixtures.ts";
import { ENDLESS, VERSE } from "./server.ts";

const { expect } = test;

test.use({ expectedFailures: /404|422|500|ERR_/ });

const compare = (page: Page, jobs: Job[]) => page.goto(`/#/compare?jobs=${jobs.map((job) => job.job_id).join(",")}`);
const legend = (page: Page, name: string) => page.locator(".u-series").filter({ hasText: name }).locator("td").first();

/** Points at a chart, at this share of its width. */
async function pointAt(page: Page, share: number) {
  const plot = page.locator(".u-over").first();
  const { width = 0 } = (await plot.boundingBox()) ?? {};
  await plot.hover({ position: { x: share * width, y: 20 } });
}

test("a job that was killed before its first checkpoint says so, and asks before it starts over", async ({
  page,
  server,
}) => {
  const { job_id, worker_pid } = await server.launch({ ...ENDLESS, checkpoint_every: 1e9 });
  process.kill(Number(worker_pid), "SIGKILL");
  await page.goto(`/#/jobs/${job_id}`);
  await expect(badge(page)).toHaveText("Interrupted");
  const { step } = await server.job(job_id);
  await expect(page.getByRole("alert")).toContainText("saved no checkpoint");
  await button(page, "Start over").click();
  await expect(page.getByRole("dialog")).toContainText(`${step.toLocaleString("en")} steps`);
  expect((await server.job(job_id)).state).toBe("interrupted");
  await page.getByRole("dialog").getByRole("button", { name: "Start over" }).click();
  await expect(badge(page)).toHaveText("Running");
});

test("a diverged run leads to the form, and its loss is printed short", async ({ page, server }) => {
  const { job_id } = await server.train({ learning_rate: 1e12 });
  await page.goto(`/#/jobs/${job_id}`);
  await expect(page.getByRole("alert")).toContainText("Training diverged");
  await expect(button(page, "Resume")).toHaveCount(0);
  await expect(page.locator(".figures")).toContainText(/Training loss\d\.\d\de\d+Validation/);
  await page.locator("main .primary").first().click();
  await expect(field(page, "learning_rate")).toBeFocused();
  await expect(field(page, "learning_rate")).toHaveValue("1000000000000");
});

test("runs with different tokenizers are compared in bits per byte, and only on one text", async ({ page, server }) => {
  const { dataset_id: dataset } = await server.upload("verse.txt", VERSE);
  const bpe = await server.call("POST", `/datasets/${dataset}/tokenizer?vocab_size=300`);
  const bytes = await server.train({ name: "bytes", dataset });
  const pieces = await server.train({ name: "pieces", dataset, tokenizer: bpe.name });
  expect(Number(bytes.validation_loss)).toBeLessThan(Number(pieces.validation_loss));
  expect(Number(bytes.bits_per_byte)).toBeGreaterThan(Number(pieces.bits_per_byte));

  await compare(page, [bytes, pieces]);
  await button(page, "Validation loss").click();
  await expect(legend(page, "pieces")).toHaveText(Number(pieces.bits_per_byte).toFixed(3));
  await expect(legend(page, "bytes")).toHaveText(Number(bytes.bits_per_byte).toFixed(3));
  await expect(page.getByRole("row").filter({ hasText: "Best" }).getByRole("rowheader")).toContainText("pieces");

  await compare(page, [bytes, await server.train({ name: "other" })]);
  await expect(page.getByText("validated on different texts")).toBeVisible();
  await expect(page.locator(".compared")).toContainText("verse.txt");
  await expect(page.locator(".compared")).not.toContainText("Best");
});

test("a comparison follows a run that is resumed", async ({ page, server }) => {
  const live = await server.launch(ENDLESS);
  await server.cancel(live.job_id);
  await page.clock.install();
  await compare(page, [live]);
  await expect(page.locator(".compared")).toContainText("Cancelled");
  await server.call("POST", `/jobs/${live.job_id}/resume`);
  await page.clock.fastForward(6000);
  await expect(page.locator(".compared")).toContainText("Running");
});

test("a comparison lists every run, and says how many it draws", async ({ page, server }) => {
  const jobs = [];
  for (let seed = 0; seed < 10; seed++) jobs.push(await server.train({ name: `run ${seed}`, seed, steps: 2 }));
  await compare(page, jobs);
  await expect(page.locator(".compared tbody tr")).toHaveCount(10);
  await expect(page.getByText("8 of the 10")).toBeVisible();
  await page.getByLabel("Draw run 0").uncheck();
  await page.getByLabel("Draw run 9").check();
  await expect(page.getByRole("figure")).toContainText("run 9");
});

test("a comparison names a deleted run, and shows the rest", async ({ page, server }) => {
  const [kept, gone] = [await server.train(), await server.train()];
  await server.call("DELETE", `/jobs/${gone.job_id}`);
  await compare(page, [kept, gone]);
  await expect(page.locator("main")).toContainText(kept.job_id);
  await expect(page.locator(".notice").filter({ hasText: "deleted" })).toContainText(gone.job_id);
});

test("a chart shows no value at a step that a run never reached", async ({ page, server }) => {
  await compare(page, [await server.train({ name: "short", steps: 5 }), await server.train({ name: "long" })]);
  await pointAt(page, 0.9);
  await expect(legend(page, "long")).toHaveText(/^\d/);
  await expect(legend(page, "short")).toHaveText("–");
});

test("a diverged run does not flatten the others", async ({ page, server }) => {
  const sound = await server.train({ name: "sound", learning_rate: 0.02, steps: 40 });
  await compare(page, [sound, await server.train({ name: "wild", learning_rate: 1e12 })]);
  await pointAt(page, 0.5);
  // The mark under the pointer is where the sound run is drawn.
  const heightAt = async (share: number) => {
    await pointAt(page, share);
    await expect(legend(page, "Step")).toHaveText(String(Math.round(1 + 39 * share)));
    return (await page.locator(".u-cursor-pt").first().boundingBox())?.y ?? 0;
  };
  const first = await heightAt(1 / 39);
  expect((await heightAt(38 / 39)) - first).toBeGreaterThan(50);
  await expect(page.getByText("off the chart")).toContainText("wild");
});

test("thinned validation points stay at their own steps", async ({ page, server }) => {
  const { job_id } = await server.train({ steps: 1600, eval_every: 801, d_model: 8, batch_size: 1, seq_len: 2 });
  await page.goto(`/#/jobs/${job_id}`);
  await pointAt(page, 0.75);
  await expect(legend(page, "Validation loss")).toContainText("step 801");
});

test("a job does not read as running while the server is stalled", async ({ page, server }) => {
  const { job_id } = await server.launch(ENDLESS);
  await page.clock.install();
  await page.goto(`/#/jobs/${job_id}`);
  await expect(badge(page)).toHaveText("Running");
  const asked = page.waitForRequest(`**/jobs/${job_id}`);
  const release = await hold(page, "**/api/**");
  await asked;
  await page.clock.runFor(12_000);
  await expect(page.getByRole("alert")).toContainText("not answering");
  await expect(badge(page)).toHaveText("Last seen running");
  await expect(page.locator(".figures")).toContainText("Time left–");
  release();
  await expect(badge(page)).toHaveText("Running");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a job whose worker stands still has no time left", async ({ page, server }) => {
  const job = await server.launch(ENDLESS);
  await server.cancel(job.job_id);
  await page.route(`**/jobs/${job.job_id}`, (route) => route.fulfill({ json: { ...job, seconds_left: 46 } }));
  await page.clock.install();
  await page.goto(`/#/jobs/${job.job_id}`);
  await expect(page.locator(".figures")).toContainText("46 s");
  await page.clock.fastForward(120_000);
  await expect(page.getByText("No step has ended")).toBeVisible();
  await expect(page.locator(".figures")).toContainText("Time left–");
});

test("a download that fails or stalls says so, on whatever screen is open", async ({ page, server }) => {
  const { job_id, model_id } = await server.train();
  await page.clock.install();
  await page.goto(`/#/jobs/${job_id}`);
  await hold(page, "**/metrics?format=csv");
  await button(page, "Export CSV").click();
  await link(page, "Models").click();
  await page.clock.fastForward(120_000);
  await expect(page.getByRole("alert").filter({ hasText: `${job_id}.csv` })).toContainText("not saved");

  await page.goto(`/#/models/${model_id}`);
  await page.route("**/download?*", (route) => route.abort());
  await button(page, "Export to transformers").click();
  await expect(page.getByRole("alert").filter({ hasText: `${model_id}-transformers.tar` })).toContainText("not saved");
});

test("an error goes when its cause does", async ({ page, server }) => {
  const { job_id } = await server.train({ device: "cuda" });
  await page.clock.install();
  await page.goto(`/#/jobs/${job_id}`);
  server.setFree(100);
  await button(page, "Resume").click();
  const refusal = page.getByRole("alert").filter({ hasText: "has not been changed" });
  await expect(refusal).toContainText("100 MiB");
  server.setFree(5000);
  await page.clock.fastForward(6000);
  await expect(refusal).toHaveCount(0);
});

test("one failed poll keeps the screen and its prompt", async ({ page, server }) => {
  const { job_id } = await server.launch(ENDLESS);
  await server.cancel(job_id);
  await page.clock.install();
  await page.goto(`/#/jobs/${job_id}`);
  await field(page, "prompt").fill("Once upon");
  const detail = { message: "The store is locked.", kind: "io", code: "other", arguments: {} };
  await page.route(`**/jobs/${job_id}`, (route) => route.fulfill({ status: 500, json: { detail } }));
  await page.clock.fastForward(6000);
  await expect(page.getByText("The store is locked.")).toBeVisible();
  await expect(field(page, "prompt")).toHaveValue("Once upon");
  await page.unrouteAll();
  await page.clock.fastForward(6000);
  await expect(page.getByText("The store is locked.")).toHaveCount(0);
  await expect(field(page, "prompt")).toHaveValue("Once upon");
});

test("a model that was trained further can be told from its parent", async ({ page, server }) => {
  const { dataset_id: dataset } = await server.upload("verse.txt", VERSE);
  const parent = `${(await server.train({ name: "twin", dataset })).model_id}`;
  const child = `${(await server.train({ base_model_id: parent })).model_id}`;
  await page.goto("/#/models");
  const row = page.getByRole("row").filter({ hasText: child });
  await expect(row).toContainText("verse.txt");
  await expect(row.getByRole("link", { name: parent })).toHaveAttribute("href", `#/models/${parent}`);
  await row.getByRole("button", { name: "Delete" }).click();
  await expect(page.getByRole("dialog")).toContainText(child);
  await page.keyboard.press("Escape");

  await row.getByRole("link", { name: "twin" }).click();
  await expect(page.locator(".page-head")).toContainText("verse.txt");
  await page.locator(".page-head").getByRole("link", { name: parent }).click();
  await expect(page).toHaveURL(new RegExp(parent));
});
