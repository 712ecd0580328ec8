import { signal } from "@preact/signals";
import { ApiError, unlessGone } from "../api/error.ts";
import { repeat } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import type { Values } from "../api/values.ts";
import { addressOf, go, route } from "../shell/router.ts";
import { recall, remember } from "../shell/storage.ts";

// The form's last launch. It is outside any component, because a launch can wait minutes for its device.

const LOOKUP_MS = 3000;
const MOST_LOOKUPS = 20;

export interface Launch {
  /** What it makes: a job now, or an entry in the queue. */
  kind: "job" | "entry";
  /** The request, as JSON. */
  asked: string;
  /** The server makes the id from this, so sending it again cannot make a second one. */
  key: string;
  stage: "sent" | "unanswered" | "refused" | "made";
  error?: ApiError;
  /** The user has put its notice away. */
  isDismissed?: boolean;
}

export const launch = signal<Launch | undefined>(undefined);
let stop = () => {};

export const idOf = ({ kind, key }: Launch) => `${kind}-${key}`;
export const resultOf = (made: Launch) => (made.kind === "job" ? addressOf(idOf(made)) : "#/queue");

function show(next: Launch): void {
  launch.value = next;
  const isOpen = next.stage === "sent" || next.stage === "unanswered";
  remember("sessionStorage", "launch", isOpen ? JSON.stringify({ ...next, error: undefined }) : "");
}

function succeed(sent: Launch): void {
  const isOnForm = route.value.section === "";
  show({ ...sent, stage: "made", isDismissed: isOnForm });
  if (isOnForm) go(resultOf(sent));
}

const find = (sent: Launch, signal: AbortSignal) =>
  unlessGone<unknown>((sent.kind === "job" ? api.job : api.entry)(idOf(sent), signal));

/** The server may have done it all the same, so the page looks for the result. It does not send the request again. */
function lookFor(sent: Launch): void {
  show({ ...sent, stage: "unanswered" });
  let lookups = 0;
  stop = repeat(async (signal) => {
    const found = await find(sent, signal);
    if (found && !signal.aborted) succeed(sent);
    return found || ++lookups === MOST_LOOKUPS ? undefined : LOOKUP_MS;
  });
}

function newKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Does nothing while an earlier launch is in flight. */
export async function send(kind: Launch["kind"], request: Values): Promise<void> {
  const last = launch.value;
  if (last?.stage === "sent") return;
  stop();
  const asked = JSON.stringify(request);
  const isRepeat = last && last.stage !== "made" && last.asked === asked;
  const sent: Launch = { kind, asked, key: isRepeat ? last.key : newKey(), stage: "sent" };
  const controller = new AbortController();
  stop = () => controller.abort();
  show(sent);
  // A key makes a job and an entry apart, so the server would not see that the other button has made this run.
  const other = isRepeat && last.stage === "unanswered" && last.kind !== kind ? last : undefined;
  const mayExist = other && (await find(other, controller.signal).catch(() => true));
  if (mayExist) return lookFor(other);
  try {
    await (kind === "job" ? api.launch : api.enqueue)(request, sent.key, controller.signal);
    succeed(sent);
  } catch (cause) {
    const error = ApiError.from(cause);
    if (error.status === 0) lookFor(sent);
    else show({ ...sent, stage: "refused", error });
  }
}

/** The server gives a launch up when its caller leaves. */
export const stopWaiting = () => stop();

export function dismiss(): void {
  if (launch.value) show({ ...launch.value, isDismissed: true, error: undefined });
}

export function dismissRefusal(): void {
  if (launch.value?.error) dismiss();
}

const interrupted = recall("sessionStorage", "launch");
if (interrupted) lookFor(JSON.parse(interrupted));
