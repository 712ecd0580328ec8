import { saveFile } from "../shell/files.ts";
import { failure, headers, type Query, send } from "./client.ts";
import { ApiError } from "./error.ts";

/** A download is given up when nothing has come for this long. */
const SILENCE_MS = 60_000;

export interface Sending {
  signal: AbortSignal;
  onProgress(share: number): void;
}

/** Posts a file. It uses XMLHttpRequest, because fetch does not report an upload's progress. */
export function upload<T>(url: string, file: File, { signal, onProgress }: Sending): Promise<T> {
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
    request.onerror = () => reject(ApiError.own("upload_broke", { file: file.name }));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
}

/** A route whose answer is saved as a file. */
export interface Download {
  path: string;
  query?: Query;
  fileName: string;
}

/** The answer is fetched first, because a plain link cannot carry the token. */
export async function download({ path, query, fileName }: Download): Promise<void> {
  const controller = new AbortController();
  const watch = () => setTimeout(() => controller.abort(), SILENCE_MS);
  let timer = watch();
  const watched = new TransformStream({
    transform(piece, stream) {
      clearTimeout(timer);
      timer = watch();
      stream.enqueue(piece);
    },
  });
  const read = (response: Response) => new Response(response.body?.pipeThrough(watched)).blob();
  try {
    saveFile(await send("GET", path, { query, signal: controller.signal }, read), fileName);
  } finally {
    clearTimeout(timer);
  }
}
