// Cards, the queue, sweeps, the forecast, evaluation and pictures.
import type { Evaluation, SweepReport } from "../src/api/types.ts";
import {
  ALMOST,
  badge,
  button,
  confirm,
  field,
  giveFile,
  link,
  openForm,
  panel,
  saved,
  start,
  TOO_BIG,
  test,
} from "./fixtures.ts";
import { CARD, TINY, VERSE } from "./server.ts";

const { expect } = test;

test.use({ expectedFailures: /422/ });

test("a refusal offers the card that has room, and the run goes there", async ({ page, server }) => {
  await server.restartWithSecondCard(20_000);
  await openForm(page, ALMOST);
  await panel(page).getByRole("button", { name: "NVIDIA L4" }).click();
  await expect(field(page, "gpu").locator(":checked")).toHaveText("GPU 1 · NVIDIA L4 · 20,000 MiB free");
  await expect(panel(page)).toContainText("Fits");
  await start(page).click();
  await expect(badge(page)).toBeVisible();
  expect((await server.jobs())[0]?.capacity.gpu_index).toBe(1);

  await field(page, "gpu").selectOption("0");
  await button(page, "Resume").click();
  await expect(page.getByText("It would fit on GPU 1")).toBeVisible();
});

test("a refused run can wait in the queue, and be removed from it", async ({ page, server }) => {
  await openForm(page);
  await expect(button(page, "Add to queue")).toHaveCount(0);
  await openForm(page, TOO_BIG);
  await expect(button(page, "Add to queue")).toBeDisabled();
  await expect(panel(page)).toContainText("even if the device were empty");

  await openForm(page, ALMOST);
  await expect(button(page, "Add to queue")).toBeEnabled();
  await expect(panel(page)).toContainText("Does not fit");
  await expect(start(page)).toBeDisabled();
  await button(page, "Add to queue").click();
  await expect(page.locator(".entries")).toContainText(`to be free on GPU 0 · ${CARD.name}`);
  expect((await server.call("GET", "/queue")).entries).toMatchObject([{ request: ALMOST, job_id: null }]);
  await confirm(page, "Remove");
  await expect(page.getByText("Nothing is waiting")).toBeVisible();
  expect(await server.jobs()).toEqual([]);
});

test("a sweep of the form's run gives a table, and bands over its seeds", async ({ page, server }) => {
  const name = "rates & 率 #1";
  await openForm(page, TINY);
  await link(page, "Queue").click();
  await button(page, "New sweep").click();
  await page.getByRole("dialog").getByLabel("Name").first().fill(name);
  await field(page, "values_0").fill("0.002,0.02");
  await field(page, "values_2").fill("1, 2");
  await button(page, "Queue 4 runs").click();
  await expect(page.getByRole("link", { name: "2 completed", exact: true })).toHaveCount(2);

  const { rows }: SweepReport = await server.call("GET", `/sweeps/${encodeURIComponent(name)}`);
  for (const { settings, validation_loss, best } of rows) {
    const label = `learning_rate ${settings.learning_rate}`;
    const spread = `${validation_loss?.mean.toFixed(3)} ± ${validation_loss?.std?.toFixed(3)}`;
    await expect(page.locator(".compared tr").filter({ hasText: label })).toContainText(
      `${best ? "Best" : ""}${spread}`,
    );
    await expect(page.locator(".u-series").filter({ hasText: label })).toContainText(spread);
  }
  // Nothing but a band covers many pixels at this opacity.
  await button(page, "Training loss").click();
  const alphas = () =>
    page.locator(".uplot canvas").evaluate((canvas: HTMLCanvasElement) => {
      const pixels = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data;
      return pixels?.filter((alpha, index) => index % 4 === 3 && alpha === 0x2e).length;
    });
  await expect.poll(alphas).toBeGreaterThan(2000);
  expect(String(await saved(page, "Export CSV"))).toContain("validation_loss_mean");
});

test("the time is forecast once a job has ended, and a validation file can be uploaded", async ({ page, server }) => {
  await openForm(page, TINY);
  await expect(start(page)).not.toHaveAccessibleDescription(/About/);
  await server.train();
  await giveFile(page, "Upload a validation text", "held.txt", VERSE);
  await expect(field(page, "validation_dataset")).toHaveAccessibleDescription(/^Text: held.txt/);
  await expect(field(page, "dataset")).toHaveValue("");
  await expect(start(page)).toHaveAccessibleDescription(/About \d+ s, judging by earlier jobs/);
});

test("a job that overfitted leads to its best model, which evaluates a text", async ({ page, server }) => {
  const dataset = (await server.upload("a.txt", "a".repeat(999))).dataset_id;
  const validation_dataset = (await server.upload("b.txt", "b".repeat(999))).dataset_id;
  const job = await server.train({ dataset, validation_dataset, learning_rate: 0.05, eval_every: 1 });
  await page.goto(`/#/jobs/${job.job_id}`);
  await link(page, "Try the best model").click();
  await expect(badge(page)).toHaveText(`Best, at step ${job.best_step}`);

  await giveFile(page, "Upload a text to evaluate on", "verse.txt", VERSE);
  await expect(field(page, "dataset").locator(":checked")).toContainText("verse.txt");
  await field(page, "stride").fill("8");
  const answer = page.waitForResponse("**/evaluate");
  await button(page, "Evaluate").click();
  const figures: Evaluation = await (await answer).json();
  expect(figures).toMatchObject({ stride: 8, tokens: VERSE.length - 1 });
  await expect(page.getByText("Bits per byte").locator("+ dd")).toHaveText(`${figures.bits_per_byte?.toFixed(3)}`);
  const nanojoules = Number((figures.energy_pj_per_token / 1000).toPrecision(3));
  await expect(page.locator(".bars")).toContainText(`This model${nanojoules} nJ`);
  await expect(page.getByText("not a measurement")).toBeVisible();
});

test("an edited model is imported only when the user says that it was edited", async ({ page, server }) => {
  await page.goto(`/#/models/${(await server.train()).model_id}`);
  const tar = await saved(page, "Download");
  // The lowest bit of the first weight. A safetensors file starts with the length of its header.
  const file = tar.indexOf("model.safetensors\0");
  const content = 512 * (Math.floor(file / 512) + 1);
  const weight = content + 8 + tar.readUInt32LE(content);
  tar.writeUInt8(tar.readUInt8(weight) ^ 1, weight);
  await link(page, "Models").click();
  await giveFile(page, "Import a model", "edited.tar", tar);
  await expect(page.getByRole("alert")).toContainText("does not match");
  await button(page, "Import it as edited").click();
  await page.locator(".notice").getByRole("link").click();
  await expect(page.getByText("changed after training")).toContainText("model.safetensors");
});

test("a chart and a raster can be saved as pictures, and Japanese tokens are not cut", async ({ page, server }) => {
  const { dataset_id: dataset } = await server.upload("a.txt", "春はあけぼの やうやう 白く\n".repeat(99));
  const words = await server.call("POST", `/datasets/${dataset}/tokenizer?kind=word`);
  const { job_id } = await server.train({ dataset, tokenizer: words.name, learning_rate: 0.05 });
  const hasColour = async (colour: string) => {
    const bytes = [...(await saved(page, "Save as a picture"))];
    return page.evaluate(
      async ([png, wanted]) => {
        const picture = await createImageBitmap(new Blob([new Uint8Array(png)]));
        const context = new OffscreenCanvas(picture.width, picture.height).getContext("2d");
        context?.drawImage(picture, 0, 0);
        // The upper half has no legend.
        return context
          ?.getImageData(0, 0, picture.width, picture.height / 2)
          .data.join()
          .includes(wanted);
      },
      [bytes, colour] as const,
    );
  };
  const firstSeries = "15,133,119,255";
  await page.goto(`/#/jobs/${job_id}`);
  expect(await hasColour(firstSeries)).toBe(true);

  await link(page, "Try the model").click();
  await field(page, "prompt").fill("白く");
  await field(page, "temperature").fill("0");
  await page.route("**/generate", (route) =>
    route.continue({ postData: { ...route.request().postDataJSON(), ignore_eos: true } }),
  );
  await button(page, "Generate").click();
  await expect(page.locator(".raster .tokens")).toContainText("春はあけぼの");
  await expect(page.getByText("the spikes that produced it")).toBeVisible();
  const cut = await page
    .locator(".raster .tokens span")
    .evaluateAll((all) => all.filter((span) => span.scrollWidth > span.clientWidth).length);
  expect(cut).toBe(0);
  expect(await hasColour(firstSeries)).toBe(true);
});
