import type { Page } from "@playwright/test";
import { button, field, formValues, mib, openForm, panel, settled, TOO_BIG, test } from "./fixtures.ts";
import { CARD } from "./server.ts";

const { expect } = test;
const CAPACITY = "**/training-capacity";

/** Opens the form with the page's timers stopped, and gives the queries that the page has sent since. */
async function openPaused(page: Page, values: object = {}) {
  await page.clock.install();
  await openForm(page, values);
  await page.clock.pauseAt(Date.now() + 600_000);
  const sent = await page.evaluateHandle(() => {
    const bodies: Record<string, unknown>[] = [];
    const send = window.fetch;
    window.fetch = (url, options) => {
      if (String(url).includes("training-capacity")) bodies.push(JSON.parse(String(options?.body)));
      return send(url, options);
    };
    return bodies;
  });
  return () => sent.evaluate((bodies) => bodies.splice(0));
}

test("criterion 5: shows required and free memory, and disables training for a known overflow", async ({
  page,
  server,
}) => {
  await openForm(page);
  await expect(panel(page)).toContainText("Fits");
  await expect(button(page, "Start training")).toBeEnabled();

  for (const [name, value] of Object.entries(TOO_BIG)) await field(page, name).fill(String(value));
  const before = await formValues(page);
  const { required_mb } = await server.call("POST", "/training-capacity", TOO_BIG);
  for (const text of ["Does not fit", CARD.name, mib(required_mb), mib(CARD.freeMb), "not a reservation"]) {
    await expect(panel(page)).toContainText(text);
  }
  await expect(button(page, "Start training")).toBeDisabled();
  await expect(button(page, "Start training")).toHaveAccessibleDescription(new RegExp(`needs ${mib(required_mb)}`));
  expect(await formValues(page)).toEqual(before);

  const [remedy] = (await server.call("POST", "/training-capacity", TOO_BIG)).remedies;
  await panel(page).getByRole("button", { name: remedy.field }).click();
  await expect(button(page, "Start training")).toBeEnabled();
  await expect(field(page, remedy.field)).toBeFocused();
  expect(await formValues(page)).toEqual({ ...before, [remedy.field]: String(remedy.value) });
  expect(await server.jobs()).toEqual([]);
});

test("asks once, 300 ms after a burst of changes to each of the ten fields", async ({ page }) => {
  const bursts = {
    architecture: ["sparse_event_memory", "dense_chronospike"],
    d_model: [2, 25, 256],
    n_heads: [1, 16],
    num_blocks: [1, 12],
    time_steps: [2, 20],
    batch_size: [3, 32],
    seq_len: [1, 12, 128],
    tokenizer: ["g", "gp", "gpt2"],
    neuron_type: ["EvoLIF", "Izhikevich"],
    learning_rate: [0, 0.002],
  };
  const queries = await openPaused(page);
  for (const [name, values] of Object.entries(bursts)) {
    for (const value of values) {
      const isChoice = name === "architecture" || name === "neuron_type";
      await field(page, name)[isChoice ? "selectOption" : "fill"](String(value));
      await page.clock.runFor(299);
    }
    expect(await queries(), name).toEqual([]);
    await page.clock.runFor(1);
    expect(await queries(), name).toMatchObject([{ [name]: values.at(-1) }]);
    await settled(page);
    await page.clock.runFor(1000);
    expect(await queries(), name).toEqual([]);
  }
});

test("ignores a late answer to an older request", async ({ page }) => {
  await openPaused(page);
  // Even where the browser is too late to abort the request.
  await page.evaluate(() => {
    const send = window.fetch;
    window.fetch = (url, options) => send(url, { ...options, signal: null });
  });
  const held = Promise.withResolvers<void>();
  await page.route(CAPACITY, async (route) => {
    if (route.request().postDataJSON().batch_size === 65536) await held.promise;
    await route.continue();
  });
  await field(page, "batch_size").fill("65536");
  await page.clock.runFor(300);
  await field(page, "batch_size").fill("8");
  await page.clock.runFor(300);
  await settled(page);
  const shown = await panel(page).innerText();

  const late = page.waitForResponse((response) => response.request().postDataJSON()?.batch_size === 65536);
  held.resolve();
  expect(await (await late).json()).toMatchObject({ fits: false });
  await page.evaluate(() => fetch("/healthz").then((response) => response.text()));
  expect(await panel(page).innerText()).toBe(shown);
  await expect(button(page, "Start training")).toBeEnabled();
});

test("follows free memory while the tab is visible, and only then", async ({ page, server }) => {
  const queries = await openPaused(page);
  const setHidden = (hidden: boolean) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
  await field(page, "batch_size").fill("8");
  await page.clock.runFor(300);
  await settled(page);

  server.setFree(100);
  await page.clock.runFor(5000);
  await expect(button(page, "Start training")).toBeDisabled();

  await queries();
  await setHidden(true);
  server.setFree(CARD.freeMb);
  await page.clock.runFor(60_000);
  expect(await queries()).toEqual([]);
  await setHidden(false);
  await expect(button(page, "Start training")).toBeEnabled();
});

test("an unchecked request shows the reason and the plan, and can start", async ({ page, server }) => {
  await openForm(page, TOO_BIG);
  await field(page, "architecture").selectOption("sparse_event_memory");
  await expect(field(page, "n_heads")).toHaveCount(0);
  await field(page, "connectivity").fill("0.5");
  const request = { ...TOO_BIG, architecture: "sparse_event_memory", connectivity: 0.5 };
  const { reason, planned_mb } = await server.call("POST", "/training-capacity", request);
  await expect(panel(page)).toContainText(reason);
  await expect(panel(page)).toContainText(mib(planned_mb));
  await expect(button(page, "Start training")).toBeEnabled();

  await field(page, "architecture").selectOption("dense_chronospike");
  await expect(field(page, "connectivity")).toHaveCount(0);
  await expect(field(page, "n_heads")).toHaveValue("16");
  await expect(panel(page)).toContainText("Does not fit");
});

test("a what-if card never enables a launch that the real card refuses", async ({ page }) => {
  await openForm(page, TOO_BIG);
  await page.getByLabel("What if").selectOption("H200 (141 GB)");
  await expect(page.locator(".what-if .verdict")).toContainText("Fits");
  await expect(panel(page)).toContainText("Does not fit");
  await expect(button(page, "Start training")).toBeDisabled();
});

test.describe("with refusals", () => {
  test.use({ expectedFailures: /422/ });

  test("a 422 at launch keeps every value and shows the fresh report", async ({ page, server }) => {
    await openPaused(page, { batch_size: 24, learning_rate: "3e-4", name: "kept" });
    await field(page, "seq_len").fill("96");
    await page.clock.runFor(300);
    await settled(page);
    const before = await formValues(page);

    server.setFree(321);
    await button(page, "Start training").click();
    await expect(page.getByRole("alert")).toContainText("The configuration has not been changed.");
    await expect(panel(page)).toContainText("321 MiB");
    await expect(button(page, "Start training")).toBeDisabled();
    expect(await formValues(page)).toEqual(before);
    expect(await server.jobs()).toEqual([]);

    server.setFree(CARD.freeMb);
    await page.clock.runFor(5000);
    await expect(button(page, "Start training")).toBeEnabled();
    await expect(page.getByRole("alert")).toHaveCount(0);
  });

  test("marks invalid fields in place, in either language, and unfolds them", async ({ page }) => {
    const bad = {
      n_heads: 5,
      time_steps: "",
      learning_rate: 0,
      tokenizer: "a b",
      validation_fraction: 0.9,
      micro_batch_size: 17,
      grad_clip: -1,
      neuron_type: "HH",
      steps: 1,
      epochs: 1,
    };
    await openForm(page, bad);
    await expect(field(page, "n_heads")).toHaveAccessibleDescription(/5 does not divide 128/);
    await expect(field(page, "grad_clip")).toBeVisible();
    await expect(page.locator("[aria-invalid=true]")).toHaveCount(Object.keys(bad).length - 1);
    await expect(button(page, "Start training")).toBeDisabled();

    await button(page, "日本語").click();
    await expect(page.locator(".control .fault").filter({ hasText: "。" })).toHaveCount(Object.keys(bad).length - 1);
    expect(await formValues(page)).toMatchObject({ n_heads: "5", time_steps: "", neuron_type: "HH" });
  });
});

test("says that no GPU was found, and checks the host's memory", async ({ page, server }) => {
  await server.restartWithoutDriver();
  await openForm(page);
  await expect(panel(page)).toContainText("No GPU was found");
  await expect(panel(page)).toContainText("Required");
  await expect(field(page, "device")).toHaveValue("cpu");

  await page.getByLabel("What if").selectOption("T4 (16 GB)");
  await expect(page.locator(".what-if")).toContainText("Free, of 15,360 MiB");
  // Another shell may have another default.
  await button(page, "Copy as command").click();
  await expect(page.getByRole("dialog")).toContainText("--device cpu");
});
