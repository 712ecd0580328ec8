import { signal } from "@preact/signals";
import { ApiError } from "../api/error.ts";
import type { Sending } from "../api/files.ts";
import type { Config } from "../api/types.ts";
import { bytes } from "../i18n/format.ts";

type Options = Record<string, string>;

interface State {
  /** The last file given. It is kept, to be sent again with other options. */
  file?: File;
  /** How to read that file, as typed. Before there is a file, they are for the first. */
  options: Options;
  /** Those that the file was last sent with. */
  sent?: Options;
  /** The share of the file that has been sent, while the upload lasts. */
  share?: number;
  error?: ApiError;
}

/** Spaces around a value are stray, but a space or a tab alone may be a delimiter. */
function tidy(options: Options): Options {
  const entries = Object.entries(options).map(([name, text]) => [
    name,
    text.trim() || (name === "delimiter" ? text : ""),
  ]);
  return Object.fromEntries(entries.filter(([, text]) => text).sort());
}

/** One place that takes a file. It lives outside any component, so an upload goes on while another screen is open. */
export class Upload {
  readonly state = signal<State>({ options: {} });
  private running?: AbortController;

  constructor(private readonly store: (file: File, options: Options, sending: Sending) => Promise<void>) {}

  /** Why the last file given is not what the server has. */
  get obstacle(): "sending" | "refused" | "unread" | undefined {
    const { share, error, options, sent } = this.state.value;
    if (share !== undefined) return "sending";
    if (error) return "refused";
    return sent && JSON.stringify(tidy(options)) !== JSON.stringify(sent) ? "unread" : undefined;
  }

  setOption(name: string, text: string): void {
    const state = this.state.value;
    this.state.value = { ...state, options: { ...state.options, [name]: text } };
  }

  forget(): void {
    this.running?.abort();
    this.state.value = { options: {} };
  }

  /** The options of an earlier file do not carry over. */
  give({ limits }: Config, files: File[]): void {
    const [file] = files;
    if (!file) return;
    const options = this.state.value.file ? {} : this.state.value.options;
    this.forget();
    const tooLarge = { file: file.name, limit: bytes(limits.upload_bytes) };
    if (files.length > 1) this.state.value = { options: {}, error: ApiError.own("one_file") };
    else if (file.size > limits.upload_bytes)
      this.state.value = { options: {}, error: ApiError.own("too_large", tooLarge) };
    else this.send(file, options);
  }

  async send(file: File, options: Options): Promise<void> {
    this.running?.abort();
    this.running = new AbortController();
    const { signal } = this.running;
    const sent = tidy(options);
    const update = (changes: Partial<State>) => {
      if (!signal.aborted) this.state.value = { ...this.state.value, ...changes };
    };
    const warn = (event: Event) => event.preventDefault();
    addEventListener("beforeunload", warn);
    this.state.value = { file, options, sent, share: 0 };
    const stored = this.store(file, sent, { signal, onProgress: (share) => update({ share }) });
    update({ error: await stored.then(() => undefined, ApiError.from), share: undefined });
    removeEventListener("beforeunload", warn);
  }
}
