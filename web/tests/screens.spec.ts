import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { en } from "../src/i18n/en.ts";
import { ja } from "../src/i18n/ja.ts";
import { ALMOST, button, chooseFile, field, openForm, settled, test } from "./fixtures.ts";
import { TINY, VERSE } from "./server.ts";

const { expect } = test;

const LOOKS = [
  { words: en, locale: "en-US", colorScheme: "light", viewport: { width: 1280, height: 900 } },
  { words: ja, locale: "ja-JP", colorScheme: "dark", viewport: { width: 390, height: 844 } },
] as const;

/** Holds a screen to axe's rules and to the window's width, and leaves its picture in build/playwright. */
async function inspect(page: Page, name: string) {
  await page.screenshot({ path: test.info().outputPath(`${name}.png`), fullPage: true });
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
  expect.soft(found, name).toEqual([]);
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  expect.soft(overflow, name).toBeLessThanOrEqual(0);
}

for (const { words, ...look } of LOOKS) {
  test.describe(`${look.locale}, ${look.colorScheme}, ${look.viewport.width} px`, () => {
    test.use({ ...look, expectedFailures: /401|422/ });

    test("every screen passes axe and fits the window", async ({ page, server }) => {
      const visit = async (hash: string, sign: string, name: string) => {
        await page.goto(`/#/${hash}`);
        await expect(page.locator(sign).first()).toBeVisible();
        await inspect(page, name);
      };
      await visit("jobs", ".empty h2", "empty");
      await expect(page.locator("html")).toHaveAttribute("data-theme", look.colorScheme);

      await server.restartWithSecondCard(20_000);
      await openForm(page, ALMOST);
      await expect(button(page, words.startTraining)).toBeDisabled();
      await page.getByLabel(words.whatIf).selectOption("H100 (80 GB)");
      await chooseFile(page, "verse.txt", VERSE);
      await expect(page.getByRole("region", { name: words.preview })).toBeVisible();
      await settled(page);
      await inspect(page, "refusal");
      await field(page, "n_heads").fill("5");
      await chooseFile(page, "old.txt", Buffer.from([0x93, 0xfa]));
      await page.getByRole("heading", { name: words.moreSettings }).click();
      await settled(page);
      await inspect(page, "invalid");
      await button(page, words.copyAsCommand).click();
      await inspect(page, "command");

      await page.keyboard.press("Escape");
      await button(page, words.withoutFile).click();

      const { dataset_id: dataset } = await server.upload(
        "枕草子.txt",
        "春はあけぼの。やうやう白くなりゆく山ぎは。\n".repeat(99),
      );
      const done = await server.train({ name: "baseline", learning_rate: 0.03, steps: 60, dataset });
      const other = await server.train({ name: "further", base_model_id: done.model_id, dataset: null });
      const wild = await server.train({ learning_rate: 1e12 });
      const failed = await server.train({ device: "cuda" });
      await visit("jobs", "tbody tr", "jobs");
      await visit(`jobs/${done.job_id}`, ".firing", "job");
      await visit(`jobs/${failed.job_id}`, ".notice", "failed");
      await visit(`compare?jobs=${done.job_id},${other.job_id},${wild.job_id}`, ".uplot", "compare");
      await visit("models", ".parent", "models");
      await page.locator(".parent a").first().click();
      await button(page, words.generate).click();
      await expect(page.locator(".raster")).toBeVisible();
      await field(page, "dataset").selectOption(dataset);
      await button(page, words.evaluate).click();
      await expect(page.locator(".bars")).toBeVisible();
      await inspect(page, "model");

      await server.sweep("rates");
      await page.goto("/#/sweeps?name=rates");
      await button(page, words.figures.train_loss).click();
      await inspect(page, "sweep");
      server.setFree(100, 100);
      for (const name of ["first", "second"]) await server.call("POST", "/queue", { ...TINY, device: "cuda", name });
      await visit("queue", ".entries", "queue");
      await button(page, words.newSweep).click();
      await inspect(page, "new-sweep");

      await page.goto("/#token=wrong");
      await expect(field(page, "token")).toBeVisible();
      await inspect(page, "token");
    });
  });
}

test("the language and the theme can be switched, and stay", async ({ page }) => {
  await openForm(page);
  await button(page, en.darkTheme).click();
  await button(page, "日本語").click();
  await page.reload();
  await expect(button(page, ja.startTraining)).toBeVisible();
  await expect(page.locator("html")).toHaveAttribute("lang", "ja");
  await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
});

test("the whole page is under 150 kB as it is sent", async ({ page }) => {
  await openForm(page);
  const sizes = await page.evaluate(async () => {
    await document.fonts.ready;
    const files = performance.getEntries().filter((entry) => entry instanceof PerformanceResourceTiming);
    return files.filter(({ name }) => !name.includes("/api/")).map(({ encodedBodySize }) => encodedBodySize);
  });
  const total = sizes.reduce((sum, size) => sum + size, 0);
  expect(total).toBeGreaterThan(50_000);
  expect(total).toBeLessThan(150_000);
});
