import { signal } from "@preact/signals";
import { language } from "../i18n/index.ts";
import { recall, remember } from "../shell/storage.ts";
import { ApiError, noAnswer } from "./error.ts";
import type { Message } from "./types.ts";

/** A call was refused for want of the right token. */
export const isLocked = signal(false);

// Kept for this tab only: on a shared host, another user's server may have this address tomorrow.
export const token = signal(recall("sessionStorage", "token") ?? "");

/** Where the server says that its token is. */
export const tokenPlace = signal<Message | string | undefined>(undefined);

export function setToken(value: string): void {
  token.value = value.trim();
  remember("sessionStorage", "token", token.value);
  isLocked.value = false;
}

export type Query = Record<string, string | number | undefined>;

/** The address of a route. Empty parameters are left out. */
export function address(path: string, query: Query = {}): string {
  const url = new URL(`api/language-mode${path}`, location.href);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  return url.href;
}

export function headers(): Record<string, string> {
  const authorization = token.value && { Authorization: `Bearer ${token.value.replace(/[^ -~]/g, "?")}` };
  return { "Accept-Language": language.value, ...authorization };
}

export function failure(status: number, body: string): ApiError {
  try {
    const error = new ApiError(status, JSON.parse(body).detail);
    if (status === 401) {
      tokenPlace.value = error.arguments.where;
      isLocked.value = true;
    }
    return error;
  } catch {
    // Not spikefit's own error: a proxy in front of it has answered.
    return status >= 502 ? noAnswer() : ApiError.own("proxy_refused", { status: String(status) }, status);
  }
}

interface Options {
  query?: Query;
  body?: object;
  signal?: AbortSignal;
}

/** Makes a call, and reads its answer with `read`. One that is aborted or cut off counts as not answered. */
export async function send<T>(
  method: string,
  path: string,
  { query, body, signal }: Options,
  read: (response: Response) => Promise<T>,
): Promise<T> {
  try {
    const response = await fetch(address(path, query), {
      method,
      signal,
      headers: { ...headers(), ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
    });
    if (!response.ok) throw failure(response.status, await response.text());
    return await read(response);
  } catch (cause) {
    throw cause instanceof ApiError ? cause : noAnswer();
  }
}

export function call<T>(method: string, path: string, options: Options = {}): Promise<T> {
  return send(method, path, options, (response) => response.json());
}
