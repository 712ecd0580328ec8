// What is launched is what the user meant, once.
import type { Page } from "@playwright/test";
import {
  ALMOST,
  button,
  chooseFile,
  dropFile,
  field,
  formValues,
  hold,
  link,
  openForm,
  panel,
  preview,
  settled,
  start,
  test,
} from "./fixtures.ts";
import { CARD, TINY, VERSE } from "./server.ts";

const { expect } = test;
const LAUNCH = "**/train/start*";
const SHIFT_JIS = Buffer.from([0x93, 0xfa, 0x96, 0x7b, 0x8c, 0xea]);

test.use({ expectedFailures: /404|422|ERR_/ });

test("reading options belong to one file", async ({ page }) => {
  await openForm(page);
  await chooseFile(page, "old.txt", SHIFT_JIS);
  await field(page, "encoding").fill("Shift_JIS");
  await page.getByRole("button", { name: "again" }).click();
  await expect(preview(page)).toHaveText("日本語");

  await chooseFile(page, "new.txt", "café ".repeat(99));
  await expect(preview(page)).toContainText("café");
  await expect(field(page, "encoding")).toHaveValue("");

  // An option that has not been applied is not what a run would train on.
  await expect(start(page)).toBeEnabled();
  await page.getByText("How to read new.txt").click();
  await field(page, "encoding").fill("windows-1252");
  await expect(start(page)).toBeDisabled();
});

test("a refused file keeps Start off until it is left out, wherever it was dropped", async ({ page }) => {
  await openForm(page, TINY);
  await chooseFile(page, "old.txt", SHIFT_JIS);
  await expect(page.getByRole("alert")).toContainText("old.txt");
  await expect(start(page)).toBeDisabled();
  await expect(field(page, "encoding")).toHaveAttribute("aria-invalid", "true");
  await expect(page.getByRole("alert")).not.toContainText("--encoding");
  await button(page, "Go on without this file").click();
  await expect(start(page)).toBeEnabled();

  await dropFile(page.getByRole("heading", { level: 1 }), "paper.pdf", "%PDF-1.7\n");
  await expect(page.getByRole("alert")).toContainText("paper.pdf");
  await expect(start(page)).toBeDisabled();
});

test("a file that is dropped on the validation text is not trained on", async ({ page }) => {
  await openForm(page, TINY);
  await dropFile(field(page, "validation_dataset"), "held.txt", VERSE);
  await expect(field(page, "validation_dataset")).toHaveAccessibleDescription(/^Text: held.txt/);
  await expect(field(page, "dataset")).toHaveValue("");
});

test("a text that is too short or missing does not show as fitting", async ({ page, server }) => {
  const { dataset_id: dataset } = await server.upload("short.txt", "spike ".repeat(12));
  const words = await server.call("POST", `/datasets/${dataset}/tokenizer?kind=word`);
  const cases = [
    [{ dataset, seq_len: 128 }, "too short"],
    [{ dataset, tokenizer: words.name }, "too short"],
    [{ validation_dataset: dataset, seq_len: 128 }, "too short"],
    [{ dataset: "0123456789abcdef" }, "no dataset"],
  ] as const;
  for (const [values, cause] of cases) {
    await openForm(page, { ...TINY, ...values });
    await expect(panel(page)).not.toContainText("Fits");
    await expect(panel(page)).toContainText(cause);
    await expect(start(page)).toBeDisabled();
    await expect(field(page, Object.keys(values)[0] ?? "")).toHaveAttribute("aria-invalid", "true");
  }
  await openForm(page, { ...TINY, dataset });
  await expect(panel(page)).toContainText("Fits");
});

test("Start never moves, so a second click on a remedy launches nothing", async ({ page, server }) => {
  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 900 });
    await openForm(page, ALMOST);
    const before = await start(page).boundingBox();
    const remedy = panel(page).getByRole("button").last();
    await remedy.hover();
    await page.mouse.down();
    await page.mouse.up();
    await expect(start(page)).toBeEnabled();
    expect(await start(page).boundingBox()).toEqual(before);
    await page.mouse.down();
    await page.mouse.up();
    await field(page, "n_heads").fill("5");
    await expect(start(page)).toBeDisabled();
    expect(await start(page).boundingBox()).toEqual(before);
  }
  expect(await server.jobs()).toEqual([]);
});

test("a double click on “Train further” launches nothing, although Start comes under it", async ({ page, server }) => {
  const { job_id } = await server.train();
  const model = (await server.call("GET", "/models")).models[0];
  const models = Array.from({ length: 9 }, (_, index) => (index < 8 ? { ...model, model_id: `m${index}` } : model));
  await page.route("**/models?*", (route) => route.fulfill({ json: { models, total: models.length } }));
  await page.goto("/#/models");
  const { x = 0, y = 0 } = (await button(page, "Train further").last().boundingBox()) ?? {};
  await page.setViewportSize({ width: 1280, height: Math.round(y) + 50 });
  await page.mouse.click(x + 16, y + 16);
  await settled(page);
  expect(
    await start(page).evaluate(
      (button, [x = 0, y = 0]) => button.contains(document.elementFromPoint(x, y)),
      [x + 16, y + 16],
    ),
  ).toBe(true);

  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await expect(start(page)).toHaveAttribute("aria-busy", "false");
  expect(await server.jobs()).toMatchObject([{ job_id }]);
});

async function leaveAndReturn(page: Page) {
  await link(page, "Jobs").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Jobs");
  await link(page, "Train").click();
  await settled(page);
}

test("a launch that waits is remembered on other screens", async ({ page, server }) => {
  await openForm(page, TINY);
  const release = await hold(page, LAUNCH);
  await start(page).click();
  await leaveAndReturn(page);
  await expect(start(page)).toHaveAttribute("aria-busy", "true");
  await start(page).click();
  release();
  await expect(page).toHaveURL(/jobs\/job-/);
  expect(await server.jobs()).toHaveLength(1);
});

test("a refusal that comes while another screen is open is shown", async ({ page, server }) => {
  await openForm(page);
  const release = await hold(page, LAUNCH);
  await start(page).click();
  await link(page, "Jobs").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Jobs");
  server.setFree(100);
  release();
  await expect(page.getByRole("alert")).toContainText("has not been changed");
  await link(page, "Train").click();
  await expect(page.getByRole("alert")).toContainText("has not been changed");
  server.setFree(CARD.freeMb);
});

test("a lost answer makes no twin, even after a reload and a restart", async ({ page, server }) => {
  await openForm(page, TINY);
  await page.route(LAUNCH, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  // The page would otherwise find the job by itself.
  await page.route("**/jobs/job-*", (route) => route.abort());
  const lost = page.waitForEvent("requestfailed");
  await start(page).click();
  await lost;
  await server.stop();
  await server.start();
  await page.reload();
  await start(page).click();
  await expect(page).toHaveURL(/jobs\/job-/);
  expect(await server.jobs()).toHaveLength(1);
});

test("after a lost answer, “Add to queue” makes no twin either", async ({ page, server }) => {
  await page.clock.install();
  await openForm(page);
  await page.route(LAUNCH, (route) => route.fetch().then(() => route.abort()));
  // The page's first search for the job is left waiting.
  await page.route("**/jobs/job-*", () => {}, { times: 1 });
  await start(page).click();
  await expect(page.getByText("The launch got no answer")).toBeVisible();
  server.setFree(100);
  await page.clock.fastForward(6000);
  await button(page, "Add to queue").click();
  await expect(page).toHaveURL(/jobs\/job-|queue/);
  expect((await server.call("GET", "/queue")).entries).toEqual([]);
  expect(page.url()).toContain((await server.jobs())[0]?.job_id);
});

test("after a lost answer, the page finds out whether the job started", async ({ page, server }) => {
  await openForm(page, TINY);
  await page.route(LAUNCH, (route) => route.fetch().then(() => route.abort()));
  await start(page).click();
  await expect(page).toHaveURL(/jobs\/job-/);
  expect(page.url()).toContain((await server.jobs())[0]?.job_id);
});

test("Reset clears its own card, and can be undone", async ({ page }) => {
  await openForm(page, { d_model: 64, steps: 7, name: "mine" });
  await button(page, "Reset").first().click();
  expect(await formValues(page)).toMatchObject({ d_model: "128", steps: "7", name: "mine" });
  await field(page, "batch_size").fill("3");
  await button(page, "Undo reset").click();
  expect(await formValues(page)).toMatchObject({ d_model: "64", batch_size: "3", steps: "7" });
});

test("filling the form from a model can be undone, and runs as it is shown", async ({ page, server }) => {
  const { model_id } = await server.train({ dropout: 0.5 });
  await openForm(page, { d_model: 64, name: "mine" });
  const mine = await formValues(page);
  const trainFurther = async () => {
    await page.goto(`/#/models/${model_id}`);
    await button(page, "Train further").click();
    await expect(field(page, "d_model")).toHaveValue("16");
  };
  await trainFurther();
  await page.reload();
  await page.getByRole("button", { name: "Undo" }).click();
  expect(await formValues(page)).toEqual(mine);

  // A field at its default must be sent too, or the base model's value would replace it.
  await trainFurther();
  await page.getByRole("heading", { name: "More settings" }).click();
  await field(page, "dropout").fill("0");
  await start(page).click();
  await expect(page).toHaveURL(/jobs\/job-/);
  expect((await server.jobs())[0]?.request).toMatchObject({ base_model_id: model_id, dropout: 0 });
});
