import { defineConfig } from "vite";
import { embed } from "./embed.ts";

export default defineConfig({
  // Relative addresses, so that a proxy can serve the page under any prefix.
  base: "./",
  plugins: [embed()],
  build: {
    // The server's content security policy allows no data: address.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: "licenses.txt" },
  },
});
