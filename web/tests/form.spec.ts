import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { button, chooseFile, confirm, field, formValues, MARKUP, openForm, panel, settled, test } from "./fixtures.ts";
import { BUILD, ROOT, TINY } from "./server.ts";

const { expect } = test;

test.use({ permissions: ["clipboard-read", "clipboard-write"] });

test("has a control for each field of /config, with the policy's ten on view", async ({ page, server }) => {
  const { fields, presets } = await server.call("GET", "/config");
  await openForm(page);
  for (const { name, primary } of fields) {
    await expect(field(page, name), name).toHaveCount(name === "connectivity" ? 0 : 1);
    await expect(field(page, name), name).toBeVisible({ visible: primary || name.endsWith("dataset") });
  }
  await button(page, "base").click();
  for (const [name, value] of Object.entries(presets.base)) await expect(field(page, name)).toHaveValue(String(value));

  await button(page, "日本語").click();
  await expect(page.locator(".control .help").filter({ hasNotText: /[ぁ-ヶ一-龠]/ })).toHaveCount(0);
});

test("values survive a reload, and travel in a link", async ({ page }) => {
  await openForm(page, { name: `${MARKUP} 日本 #?&=+%` });
  await field(page, "d_model").fill("256");
  await field(page, "neuron_type").selectOption("EvoLIF");
  const values = await formValues(page);
  await page.reload();
  await settled(page);
  expect(await formValues(page)).toEqual(values);

  await button(page, "Copy link").click();
  await expect(button(page, "Copied")).toBeVisible();
  const link = await page.evaluate(() => navigator.clipboard.readText());
  await button(page, "Reset").click();
  await expect(field(page, "d_model")).toHaveValue("128");
  await page.goto(`${link}&dmodel=512`);
  await expect(page.getByText("The link also named dmodel")).toBeVisible();
  expect(await formValues(page)).toEqual(values);
});

test("the CLI, curl and Python commands run the request that the button does", async ({ page, server }) => {
  const name = `-a 'b' "c" $(exit 1) \`d\` \\ ! 日本 \u0085`;
  // Full-width digits, as a Japanese input method types them.
  await openForm(page, { ...TINY, steps: "２", learning_rate: "3e-7", name });
  await button(page, "Copy as command").click();
  const env = {
    ...server.env,
    PATH: `${join(BUILD, "bin")}:${process.env.PATH}`,
    PYTHONPATH: join(ROOT, "python"),
    SPIKEFIT_TOKEN: server.token,
    LC_ALL: "C.UTF-8",
  };
  for (const [kind, program] of Object.entries({ CLI: "bash", curl: "bash", Python: "python3" })) {
    await button(page, kind).click();
    const command = await page.getByRole("region", { name: kind }).innerText();
    expect(command).not.toContain("\u0085");
    execFileSync(program, ["-c", command], { env, cwd: server.folder, stdio: "pipe" });
  }
  await page.keyboard.press("Escape");
  await expect(button(page, "Copy as command")).toBeFocused();
  await button(page, "Start training").click();
  await expect(page).toHaveURL(/jobs/);

  const [own, ...others] = (await server.jobs()).map((job) => job.request);
  expect(own).toMatchObject({ name, steps: 2, learning_rate: 3e-7 });
  expect(others).toEqual([own, own, own]);
});

test.describe("with refusals", () => {
  test.use({ expectedFailures: /422|424/, settings: { HF_HUB_OFFLINE: "1" } });

  test("a file that cannot be read is refused by name, and read again with an encoding", async ({ page, server }) => {
    await openForm(page);
    await chooseFile(page, `${MARKUP}.txt`, Buffer.from([0x93, 0xfa, 0x96, 0x7b, 0x8c, 0xea]));
    await expect(page.getByRole("alert")).toContainText("<img src=x");
    await expect(field(page, "dataset")).toHaveValue("");

    await field(page, "encoding").fill("Shift_JIS");
    await page.getByRole("button", { name: "again" }).click();
    await expect(page.getByRole("region", { name: "The start of the text" })).toHaveText("日本語");

    await confirm(page, "Delete");
    await expect(field(page, "dataset")).toHaveValue("");
    expect(await server.call("GET", "/datasets")).toEqual({ datasets: [] });
  });

  test("a tokenizer that cannot be fetched says why, and leaves the request unchecked", async ({ page }) => {
    await openForm(page, { tokenizer: "nobody/nothing" });
    await expect(panel(page)).toContainText("Not checked");
    await button(page, "Fetch").click();
    await expect(field(page, "tokenizer")).toHaveAccessibleDescription(/HF_HUB_OFFLINE/);
    await expect(field(page, "tokenizer")).toHaveValue("nobody/nothing");
  });
});
