import { signal } from "@preact/signals";
import { language, t } from "../i18n/index.ts";
import { recall, remember } from "../shell/storage.ts";
import type { Capacity, Detail, Message } from "./types.ts";

/** "gone": the last request got no answer. "locked": it was refused for want of the right token. */
export const connection = signal<"up" | "gone" | "locked">("up");

// Kept for this tab only: on a shared host, another user's server may have this address tomorrow.
export const token = signal(recall("sessionStorage", "token") ?? "");

/** Where the server says that its token is. */
export const tokenPlace = signal<Message | string | undefined>(undefined);

export function setToken(value: string): void {
  token.value = value.trim();
  remember("sessionStorage", "token", token.value);
  connection.value = "up";
}

/** A failure of a call. It is also a Message, so translate() takes it. */
export class ApiError extends Error implements Message {
  /** 0 where no answer came. */
  readonly status: number;
  readonly code: string;
  readonly arguments: Message["arguments"];
  readonly fields: Record<string, Message>;
  readonly capacity?: Capacity;

  constructor(status: number, detail: Partial<Detail>) {
    super(detail.message);
    this.status = status;
    this.code = detail.code ?? "other";
    this.arguments = detail.arguments ?? {};
    this.fields = detail.field_messages ?? {};
    this.capacity = detail.capacity;
  }

  static from(cause: unknown): ApiError {
    if (cause instanceof ApiError) return cause;
    return new ApiError(0, { message: cause instanceof Error ? cause.message : String(cause) });
  }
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

function headers(): Record<string, string> {
  const authorization = token.value && { Authorization: `Bearer ${token.value.replace(/[^ -~]/g, "?")}` };
  return { "Accept-Language": language.value, ...authorization };
}

function noAnswer(): ApiError {
  connection.value = "gone";
  return new ApiError(0, { message: t().noAnswer });
}

function failure(status: number, body: string): ApiError {
  try {
    const error = new ApiError(status, JSON.parse(body).detail);
    if (status === 401) tokenPlace.value = error.arguments.where;
    connection.value = status === 401 ? "locked" : "up";
    return error;
  } catch {
    // Not spikefit's own error: a proxy in front of it has answered.
    return status >= 502 ? noAnswer() : new ApiError(status, { message: `HTTP ${status}` });
  }
}

interface Options {
  query?: Query;
  body?: object;
  signal?: AbortSignal;
}

async function send(method: string, path: string, { query, body, signal }: Options): Promise<Response> {
  const response = await fetch(address(path, query), {
    method,
    signal,
    headers: { ...headers(), ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
  }).catch((cause) => {
    throw signal?.aborted ? cause : noAnswer();
  });
  if (!response.ok) throw failure(response.status, await response.text());
  connection.value = "up";
  return response;
}

export async function call<T>(method: string, path: string, options: Options = {}): Promise<T> {
  const response = await send(method, path, options);
  return response.status === 204 ? (undefined as T) : response.json();
}

/** Posts a file. It uses XMLHttpRequest, because fetch does not report an upload's progress. */
export function upload<T>(
  url: string,
  file: File,
  signal: AbortSignal,
  onProgress: (share: number) => void,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", url);
    for (const [name, value] of Object.entries(headers())) request.setRequestHeader(name, value);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    request.onload = () => {
      if (request.status < 300) resolve(JSON.parse(request.responseText));
      else reject(failure(request.status, request.responseText));
    };
    request.onerror = () => reject(new ApiError(0, { message: t().uploadBroke(file.name) }));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

/** Saves a route's answer as a file. It is fetched first, because a plain link cannot carry the token. */
export async function download(path: string, query: Query, fileName: string): Promise<void> {
  const link = document.createElement("a");
  link.download = fileName;
  link.href = URL.createObjectURL(await (await send("GET", path, { query })).blob());
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  link.click();
}
