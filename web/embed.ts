import { readFileSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Plugin } from "vite";

const mediaTypes: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
  ".txt": "text/plain; charset=utf-8",
};

function stringView(bytes: Uint8Array): string {
  const escaped = Array.from(bytes, (byte) => `\\${byte.toString(8)}`).join("");
  return `{"${escaped}", ${bytes.length}}`;
}

function row(folder: string, name: string): string {
  const mediaType = mediaTypes[extname(name)];
  if (!mediaType) throw new Error(`embed: no media type is known for ${name}.`);
  const bytes = readFileSync(join(folder, name));
  const path = name === "index.html" ? "/" : `/${name}`;
  return `{"${path}", "${mediaType}", ${stringView(bytes)}, ${stringView(gzipSync(bytes, { level: 9 }))}}`;
}

/** Writes the built files into files.cpp beside them, as the table that include/page/files.h declares. */
export function embed(): Plugin {
  return {
    name: "embed",
    writeBundle({ dir = "dist" }, bundle) {
      const rows = Object.keys(bundle).map((name) => row(dir, name));
      writeFileSync(
        join(dir, "files.cpp"),
        `#include "page/files.h"
std::span<const spikefit::PageFile> spikefit::page_files() {
  static constexpr PageFile files[] = {${rows.join(",\n")}};
  return files;
}
`,
      );
    },
  };
}
