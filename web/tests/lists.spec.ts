// Finding things, and not losing one's place.
import type { Page } from "@playwright/test";
import { badge, button, confirm, field, link, openForm, settled, start, test } from "./fixtures.ts";
import { ENDLESS, TINY, VERSE } from "./server.ts";

const { expect } = test;

test.use({ expectedFailures: /409|422/ });

const titles = (page: Page) => page.locator("tbody th > a");

test("jobs and models can be searched, filtered, sorted and deleted together", async ({ page, server }) => {
  const { dataset_id: dataset } = await server.upload("verse.txt", VERSE);
  await server.train({ name: "run 10", learning_rate: 0.02, dataset });
  await server.train({ name: "run 9", dataset });
  await server.train({ name: "other", device: "cuda" });
  const live = await server.launch({ ...ENDLESS, name: "live" });
  await page.goto("/#/jobs");
  await field(page, "search").fill("ＶＥＲＳＥ run");
  await expect(titles(page)).toHaveText(["run 9", "run 10"]);
  await field(page, "order").selectOption("validation_loss");
  await expect(titles(page)).toHaveText(["run 10", "run 9"]);
  await field(page, "search").fill("");
  await field(page, "state").selectOption("failed");
  await expect(titles(page)).toHaveText(["other"]);
  await field(page, "state").selectOption("");

  await expect(titles(page)).toHaveCount(4);
  await page.getByLabel("Select all").check();
  await confirm(page, "Delete 4");
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText(`${live.job_id} has not ended`);
  expect(await server.jobs()).toMatchObject([{ job_id: live.job_id }]);
  await page.keyboard.press("Escape");

  await link(page, "Models").click();
  await field(page, "text").selectOption(dataset);
  await field(page, "order").selectOption("name");
  await expect(titles(page)).toHaveText(["run 9", "run 10"]);
  await page.getByLabel("Select all").check();
  await confirm(page, "Delete 2");
  await expect(page.getByText("Nothing matches")).toBeVisible();
  // The button that had the focus is off now, and the keyboard goes on from beside it.
  await expect(page.locator(".page-head .actions")).toBeFocused();
});

test("Back keeps the page, the ticks, the scroll, the prompt and its text", async ({ page, server }) => {
  const job = await server.train({ name: "real" });
  const jobs = Array.from({ length: 60 }, (_, index) => (index === 45 ? job : { ...job, job_id: `job-${index}` }));
  await page.route("**/jobs?*", (route) => {
    const offset = Number(new URL(route.request().url()).searchParams.get("offset"));
    return route.fulfill({ json: { jobs: jobs.slice(offset, offset + 25), total: jobs.length } });
  });
  await page.goto("/#/jobs");
  await button(page, "Next").click();
  const row = page.getByRole("row").filter({ hasText: job.job_id });
  await row.getByRole("checkbox").check();
  const scroll = () => page.evaluate(() => scrollY);
  const top = await scroll();
  expect(top).toBeGreaterThan(0);

  await row.getByRole("link").click();
  await link(page, "Try the model").click();
  await field(page, "prompt").fill("Once");
  await button(page, "Generate").click();
  const generated = page.getByRole("region", { name: "Generated text" });
  const text = await generated.textContent();
  await link(page, "Its job").click();
  await expect(badge(page)).toHaveText("Completed");
  await page.goBack();
  await expect(field(page, "prompt")).toHaveValue("Once");
  expect(await generated.textContent()).toBe(text);

  await page.goBack();
  for (const back of [() => page.goBack(), () => page.locator(".back").click()]) {
    await expect(badge(page)).toHaveText("Completed");
    await back();
    await expect(page.getByText("2 / 3")).toBeVisible();
    await expect(row.getByRole("checkbox")).toBeChecked();
    await expect.poll(scroll).toBe(top);
    await row.getByRole("link").click();
  }
});

test("numbers may have thousands and stray spaces, but a decimal comma is not guessed at", async ({ page, server }) => {
  await openForm(page, {
    ...TINY,
    seed: " 1,000 ",
    eval_tokens: "１０，０００",
    tokenizer: " byte ",
    learning_rate: "0,001",
  });
  await expect(page.locator("[aria-invalid=true]")).toHaveAttribute("name", "learning_rate");
  await expect(field(page, "learning_rate")).toHaveAccessibleDescription(/^“Learning rate” must be/);
  await field(page, "learning_rate").fill("0.001");
  await start(page).click();
  await expect(badge(page)).toBeVisible();
  expect((await server.jobs())[0]?.request).toMatchObject({ seed: 1000, eval_tokens: 10_000, tokenizer: "byte" });
});

test("a bad option of a generation is marked, in the page's language, until it is changed", async ({
  page,
  server,
}) => {
  await page.goto(`/#/models/${(await server.train()).model_id}`);
  await field(page, "max_tokens").fill("0");
  await button(page, "Generate").click();
  await expect(field(page, "max_tokens")).toHaveAttribute("aria-invalid", "true");
  await button(page, "日本語").click();
  await expect(page.getByRole("alert")).toContainText("「最大トークン数」には");
  await field(page, "max_tokens").fill("5");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 390, height: 700 } });

  test("the bar covers no control that has the focus, and lists show dates and losses", async ({ page, server }) => {
    await openForm(page);
    await page.getByRole("heading", { name: "More settings" }).click();
    await settled(page);
    const covered = await page.locator(".columns :is(input, select)").evaluateAll((controls: HTMLElement[]) =>
      controls.flatMap((control) => {
        control.focus();
        const { bottom } = control.getBoundingClientRect();
        const bar = document.querySelector(".launch")?.getBoundingClientRect().top ?? 0;
        return control.checkVisibility() && bottom > bar ? [control.outerHTML] : [];
      }),
    );
    expect(covered).toEqual([]);

    const { validation_loss, created_at } = await server.train();
    for (const list of ["Jobs", "Models"]) {
      await link(page, list).click();
      await expect(page.getByRole("heading", { level: 1 })).toHaveText(list);
      const facts = new RegExp(`${new Date(created_at).getFullYear()}.*${validation_loss?.toFixed(3)}`);
      await expect(page.getByRole("rowheader")).toContainText(facts, { useInnerText: true });
    }
  });
});
