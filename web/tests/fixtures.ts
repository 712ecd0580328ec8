import { readFileSync } from "node:fs";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Server } from "./server.ts";

/** Would run a script, and leave an element behind, if it were ever taken as HTML. */
export const MARKUP = `<img src=x onerror=alert(1)><i>"'&amp;`;

/** Far too much for the stand-in card, with a remedy in several fields. */
export const TOO_BIG = { d_model: 1024, n_heads: 16, num_blocks: 16, batch_size: 16, seq_len: 1024 };

/** Too much for the stand-in card's free memory, but not for the whole card. */
export const ALMOST = { d_model: 1024, n_heads: 16, num_blocks: 8, batch_size: 16, seq_len: 512 };

interface Fixtures {
  settings: Record<string, string>;
  /** What the browser itself may log for a request that the test means to fail. */
  expectedFailures: RegExp | undefined;
  /** Whether each tab starts with the token, as after the link that `serve` shows. */
  hasToken: boolean;
  server: Server;
}

function giveToken({ origin, token }: { origin: string; token: string }) {
  if (location.origin === origin) sessionStorage.setItem("spikefit.token", token);
}

export const test = base.extend<Fixtures>({
  settings: [{}, { option: true }],
  expectedFailures: [undefined, { option: true }],
  hasToken: [true, { option: true }],
  server: async ({ settings }, use) => {
    const server = new Server(settings);
    await server.start();
    await use(server);
    await server.close().finally(() => server.stop());
  },
  baseURL: ({ server }, use) => use(server.url),
  // Every test also shows that the console has no error, no script was injected and nothing was asked of another host.
  page: async ({ page, server, expectedFailures, hasToken }, use) => {
    if (hasToken) await page.context().addInitScript(giveToken, { origin: server.url, token: server.token });
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (message) => {
      const text = message.text();
      const isExpected = text.startsWith("Failed to load resource") && expectedFailures?.test(text);
      if (message.type() === "error" && !isExpected) faults.push(text);
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== server.url) faults.push(`A request to ${request.url()}`);
    });
    await use(page);
    await expect(page.locator("main img, main i")).toHaveCount(0);
    await page.close();
    expect(faults).toEqual([]);
  },
});

export const field = (page: Page, name: string) => page.locator(`[name="${name}"]`);
export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const panel = (page: Page) => page.getByRole("status");
export const link = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).first();
export const start = (page: Page) => button(page, "Start training");
export const badge = (page: Page) => page.locator(".page-head .badge");
export const preview = (page: Page) => page.getByRole("region", { name: "The start of the text" });
export const mib = (mb: number) => `${Math.round(mb).toLocaleString("en")} MiB`;

/** Waits for the answer to the form's present values. */
export async function settled(page: Page) {
  await expect(panel(page)).toHaveAttribute("aria-busy", "false");
}

export async function openForm(page: Page, values: object = {}) {
  await page.goto(`/#/?${new URLSearchParams(values as Record<string, string>)}`);
  await expect(page).not.toHaveURL(/=/);
  await settled(page);
}

/** Keeps the calls to these addresses from the server, until the returned function is called. */
export async function hold(page: Page, addresses: string): Promise<() => void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  await page.route(addresses, (route) => promise.then(() => route.continue()));
  return resolve;
}

/** Every named control's value. */
export function formValues(page: Page) {
  return page.locator("main form").evaluate((form: HTMLFormElement) => Object.fromEntries(new FormData(form)));
}

export async function confirm(page: Page, name: string) {
  await button(page, name).click();
  await page.getByRole("dialog").getByRole("button", { name, exact: true }).click();
}

/** The content of the file that a button saves. */
export async function saved(page: Page, name: string): Promise<Buffer> {
  const download = page.waitForEvent("download");
  await button(page, name).first().click();
  return readFileSync(await (await download).path());
}

/** Gives a file to a button that opens the browser's dialog. */
export async function giveFile(page: Page, buttonName: string, name: string, content: string | Buffer) {
  const chooser = page.waitForEvent("filechooser");
  await button(page, buttonName).click();
  await (await chooser).setFiles({ name, mimeType: "", buffer: Buffer.from(content) });
}

export async function dropFile(target: Locator, name: string, content: string) {
  const dataTransfer = await target.page().evaluateHandle(
    (file) => {
      const data = new DataTransfer();
      data.items.add(new File([file.content], file.name));
      return data;
    },
    { name, content },
  );
  await target.dispatchEvent("drop", { dataTransfer });
}

export function chooseFile(page: Page, name: string, content: string | Buffer) {
  return page.locator("[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(content) });
}
