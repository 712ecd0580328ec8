import type { Field } from "../api/types.ts";
import type { Values } from "../api/values.ts";

/** Spells out control characters, which a terminal would act on when they are pasted. */
function escapeControls(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function shellWord(text: string): string {
  if (/^[\w@%+:,./-]+$/.test(text)) return text;
  if (/\p{Cc}/u.test(text)) return `$'${escapeControls(text.replace(/['\\]/g, "\\$&"))}'`;
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Gives JSON on one line. For strings and numbers, that is also valid Python. */
function literal(value: unknown): string {
  return escapeControls(JSON.stringify(value));
}

const continued = (lines: string[]) => lines.join(" \\\n  ");

export function cliCommand(fields: Field[], request: Values): string {
  const flags = fields
    .filter(({ name }) => name in request)
    .map(({ name, flag }) => {
      const text = String(request[name]);
      return `${flag}${text.startsWith("-") ? "=" : " "}${shellWord(text)}`;
    });
  return continued(["spikefit train", ...flags]);
}

/** The token itself stays out of the clipboard, and out of curl's arguments, which other users can read. */
export function curlCommand(url: string, request: Values): string {
  return continued([
    `curl --globoff ${shellWord(url)}`,
    '-H @<(echo "Authorization: Bearer $SPIKEFIT_TOKEN")',
    "-H 'Content-Type: application/json'",
    `--data-raw ${shellWord(literal(request))}`,
  ]);
}

export function pythonCommand(server: string, request: Values): string {
  return [
    "from spikefit import Client",
    "",
    `job = Client(${literal(server)}).train({`,
    ...Object.entries(request).map(([name, value]) => `    ${literal(name)}: ${literal(value)},`),
    "})",
    "print(job)",
  ].join("\n");
}
