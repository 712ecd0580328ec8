import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  outputDir: "../build/playwright",
  reporter: "list",
  forbidOnly: true,
  workers: 1,
  // These timeouts are long enough for a busy machine. A passing test never waits for one to run out.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  use: {
    actionTimeout: 60_000,
    locale: "en-US",
    viewport: { width: 1280, height: 900 },
    launchOptions: {
      // scripts/stages/40-web.sh finds it.
      executablePath: process.env.SPIKEFIT_CHROMIUM,
      args: ["--disable-gpu", "--disable-quic"],
    },
  },
});
