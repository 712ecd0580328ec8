import { defineConfig } from "vite";
import { embed } from "./embed.ts";

export default defineConfig({
  // Relative addresses, so that a proxy can serve the page under any prefix.
  base: "./",
  plugins: [embed()],
  // The server's content security policy allows no data: address.
  build: { assetsInlineLimit: 0, modulePreload: false },
});
