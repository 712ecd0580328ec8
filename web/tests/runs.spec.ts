import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import type { Generation } from "../src/api/types.ts";
import {
  badge,
  button,
  chooseFile,
  confirm,
  dropFile,
  field,
  formValues,
  giveFile,
  MARKUP,
  openForm,
  panel,
  saved,
  settled,
  test,
} from "./fixtures.ts";
import { TINY } from "./server.ts";

const { expect } = test;

async function shownStep(page: Page) {
  const text = await page.locator(".figure dd").first().innerText();
  return Number.parseInt(text.replaceAll(",", ""), 10);
}

test("upload, train, and generate; markup stays text", async ({ page, server }) => {
  await openForm(page, { ...TINY, name: MARKUP });
  await dropFile(page.locator("[type=file]"), `${MARKUP}.txt`, `${MARKUP} and the spikes go on.\n`.repeat(100));
  await expect(page.getByRole("region", { name: "The start of the text" })).toContainText(MARKUP);
  await expect(field(page, "dataset").locator(":checked")).toContainText(`${MARKUP}.txt`);
  const dataset = await field(page, "dataset").inputValue();

  await button(page, "Start training").click();
  await expect(badge(page)).toHaveText("Completed");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(MARKUP);
  const [job] = await server.jobs();
  expect(job?.request).toMatchObject({ ...TINY, dataset });
  await expect(page.getByRole("figure", { name: "Loss" })).toContainText(`${job?.validation_loss?.toFixed(3)}`);
  await expect(page.getByRole("region", { name: "Layers" })).toContainText("%");
  expect(
    String(await saved(page, "Export CSV"))
      .trim()
      .split("\n"),
  ).toHaveLength(1 + TINY.steps);

  await page.getByRole("link", { name: "Try the model" }).click();
  await field(page, "prompt").fill(MARKUP);
  await field(page, "max_tokens").fill("12");
  const answer = page.waitForResponse("**/generate");
  await button(page, "Generate").click();
  const { text, raster }: Generation = await (await answer).json();
  await expect(page.getByRole("region", { name: "Generated text" })).toHaveJSProperty("textContent", MARKUP + text);

  // The canvas has a mark for each spike of the answer, and no other.
  const drawn = await page
    .locator(".raster canvas")
    .first()
    .evaluate((canvas: HTMLCanvasElement) =>
      Array.from({ length: canvas.width }, (_, x) => {
        const pixels = canvas.getContext("2d")?.getImageData(x, 0, 1, canvas.height).data ?? [];
        const bits = [...pixels].filter((_, index) => index % 4 === 3).map((alpha) => (alpha ? 1 : 0));
        return BigInt(`0b${bits.reverse().join("")}`)
          .toString(16)
          .padStart(16, "0");
      }).join(""),
    );
  expect(drawn).toMatch(/[^0]/);
  expect(drawn).toBe(raster?.layers[0]?.spikes);
});

test("reload in mid-run, cancel, resume, copy into the form and delete", async ({ page, server }) => {
  await openForm(page, { ...TINY, steps: 100_000_000 });
  await button(page, "Start training").click();
  await expect(badge(page)).toHaveText("Running");
  await expect.poll(() => shownStep(page)).toBeGreaterThan(0);
  await page.reload();
  const reloaded = await shownStep(page);
  await expect.poll(() => shownStep(page)).toBeGreaterThan(reloaded);
  await expect(page.getByRole("figure", { name: "Loss" }).locator("canvas")).toBeVisible();

  await confirm(page, "Cancel job");
  await expect(badge(page)).toHaveText("Cancelled");
  const cancelled = await shownStep(page);
  await button(page, "Resume").click();
  await expect.poll(() => shownStep(page)).toBeGreaterThan(cancelled);
  await confirm(page, "Cancel job");
  await expect(badge(page)).toHaveText("Cancelled");

  await page.evaluate(() => sessionStorage.clear());
  await page.evaluate(() => localStorage.clear());
  await page.reload();
  await button(page, "Copy into the form").click();
  await expect(field(page, "steps")).toHaveValue("100000000");
  await field(page, "batch_size").fill("2");
  await settled(page);
  await expect(panel(page)).toContainText("Fits");

  await page.goBack();
  await confirm(page, "Delete");
  await expect(page.getByText("No jobs yet")).toBeVisible();
  expect(await server.jobs()).toEqual([]);
});

test("compares runs, and trains further, downloads and deletes a model", async ({ page, server }) => {
  await server.train({ name: "slow" });
  const { model_id } = await server.train({ name: "quick", learning_rate: 0.01 });
  await page.goto("/#/jobs");
  for (const name of ["slow", "quick"]) await page.getByLabel(`Select ${name}`).check();
  await button(page, "Compare 2 runs").click();
  await expect(page.getByRole("figure")).toContainText(/slow.*quick/);
  await expect(page.locator("thead code")).toHaveText(["learning_rate"]);

  await page.getByRole("link", { name: "Models" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Models");
  await page.getByRole("link", { name: "slow" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("slow");
  const tar = await saved(page, "Download");
  expect(String(tar)).toContain("model.safetensors");
  expect(String(await saved(page, "Export to transformers"))).toContain("modeling_spikefit.py");
  await confirm(page, "Delete");
  await expect(page.getByRole("rowheader")).toHaveText([/quick/]);

  await button(page, "Train further").click();
  await button(page, "Start training").click();
  await expect(badge(page)).toHaveText("Completed");
  expect((await server.jobs())[0]?.request).toMatchObject({ ...TINY, base_model_id: model_id });

  await page.getByRole("link", { name: "Models" }).click();
  await giveFile(page, "Import a model", "slow.tar", tar);
  await expect(page.getByRole("rowheader").first()).toContainText(/slow.*Imported/);
});

test("shows why a job failed", async ({ page, server }) => {
  const { job_id, error } = await server.train({ device: "cuda" });
  await page.goto(`/#/jobs/${job_id}`);
  await expect(page.getByRole("alert")).toContainText("No usable GPU");
  await expect(page.getByRole("alert")).toContainText(`${error?.message}`);
});

test.describe("in Japanese", () => {
  test.use({ locale: "ja-JP", expectedFailures: /422/ });

  test("says the server's sentences by their codes, with their values", async ({ page }) => {
    await openForm(page, { ...TINY, d_model: 4 });
    await expect(page.getByText("「モデル幅」には、8〜16,384 の整数を入力してください。")).toBeVisible();
    await chooseFile(page, "a.jsonl", '{"text": "a"}\n{"text": 1}\n');
    await expect(page.getByRole("alert")).toContainText(
      "a.jsonl の 2 行目のフィールド「text」は文字列ではありません。",
    );
    await chooseFile(page, "b.txt", "春はあけぼの。");
    await expect(
      page.getByText("テキスト: b.txt（1 ファイル、1 文書、21 バイト）。除外: なし。", { exact: true }),
    ).toBeVisible();
  });
});

test("a preset replaces the last one's fields, and another text can validate", async ({ page, server }) => {
  await openForm(page);
  await button(page, "thorough").click();
  await expect(field(page, "neuron_type")).toHaveValue("ILIF");
  await button(page, "small").click();
  expect(await formValues(page)).toMatchObject({ neuron_type: "LIF", optimizer: "adamw", dropout: "0" });

  await openForm(page, TINY);
  await chooseFile(page, "held.txt", "A line to validate on.\n".repeat(50));
  await field(page, "validation_dataset").selectOption({ index: 1 });
  await field(page, "dataset").selectOption("");
  await button(page, "Start training").click();
  await expect(page.getByText("Held out for validation: held.txt")).toBeVisible();
  expect((await server.jobs())[0]?.request.validation_dataset).toBeTruthy();
});

test("a damaged job or model shows no made-up figures, and can be deleted", async ({ page, server }) => {
  const { job_id, model_id } = await server.train({ validation_fraction: 0 });
  const home = join(server.folder, "home");
  const damage = "UPDATE jobs SET record = ''; UPDATE models SET summary = ''";
  const script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
  execFileSync("python3", ["-c", script, join(home, "store.sqlite"), damage]);
  for (const file of [`jobs/${job_id}/job.json`, `models/${model_id}/config.json`]) writeFileSync(join(home, file), "");
  for (const address of [`models/${model_id}`, `jobs/${job_id}`]) {
    await page.goto(`/#/${address}`);
    await expect(page.getByRole("alert")).toContainText("deleted");
    await expect(page.locator("main dl")).toHaveCount(0);
    await confirm(page, "Delete");
    await expect(page.getByText(/No (jobs|models) yet/)).toBeVisible();
  }
});

test("charts a run of one step, and one that diverged, on either scale", async ({ page, server }) => {
  for (const [state, fields] of Object.entries({ Completed: { steps: 1 }, Failed: { learning_rate: 1e30 } })) {
    await page.goto(`/#/jobs/${(await server.train(fields)).job_id}`);
    await expect(badge(page)).toHaveText(state);
    await button(page, "Log–log").click();
    await expect(page.getByRole("figure", { name: "Loss" })).toContainText(/Training loss\d/);
  }
  await expect(page.getByRole("alert")).toContainText("Training diverged");
});

test.describe("without the token", () => {
  test.use({
    settings: { SPIKEFIT_TOKEN: "a-long+enough/secret=0123456789" },
    expectedFailures: /401/,
    hasToken: false,
  });

  test("asks for it, refuses a wrong one, and sends the right one with downloads", async ({ page, server }) => {
    const { job_id } = await server.train();
    await page.goto(`/#/jobs/${job_id}`);
    await expect(page.getByText("The token is the server's SPIKEFIT_TOKEN.")).toBeVisible();
    for (const token of ["間違い", server.env.SPIKEFIT_TOKEN ?? ""]) {
      await expect(field(page, "token")).toBeFocused();
      await field(page, "token").fill(token);
      await button(page, "Continue").click();
      if (token === "間違い") await expect(page.getByText("refused that token")).toBeVisible();
    }
    await expect(badge(page)).toHaveText("Completed");
    expect(String(await saved(page, "Export CSV"))).toContain("train_loss");
  });

  test("takes it from a link, and out of the address", async ({ page, server }) => {
    await page.goto(`/#token=${server.env.SPIKEFIT_TOKEN}`);
    await settled(page);
    expect(page.url()).not.toContain("secret");
    await button(page, "Copy as command").click();
    await button(page, "curl").click();
    await expect(page.getByRole("dialog")).toContainText("Bearer $SPIKEFIT_TOKEN");
  });
});

test.describe("with a server that goes", () => {
  test.use({ expectedFailures: /ERR_/ });

  test("says so, keeps the form, and reconnects", async ({ page, server }) => {
    await openForm(page);
    await server.stop();
    await field(page, "d_model").fill("64");
    await expect(page.getByRole("alert")).toContainText("The server is not answering.");
    await server.start();
    await expect(panel(page)).toContainText("Fits");
    await expect(page.getByRole("alert")).toHaveCount(0);
    await expect(field(page, "d_model")).toHaveValue("64");
  });
});
