import { signal } from "@preact/signals";

// Routes live after the "#", so that the server needs to know only "/" and a token in a link is never sent or logged.

export interface Route {
  section: string;
  id: string;
  query: URLSearchParams;
}

function parse(): Route {
  const [, path = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const [section = "", id = ""] = path.split("/");
  // An id goes into the path of a request, so anything else is an unknown address.
  const isId = /^([A-Za-z0-9][\w.-]*)?$/.test(id);
  return { section: isId ? section : path, id, query: new URLSearchParams(query) };
}

export const route = signal(parse());

/** Changes with each move to another address, and says how far down its screen is to be scrolled. */
export const arrival = signal({ top: 0 });

const scrolls = new Map<string, number>();
const lastAddresses = new Map<string, string>();
let shownHash = location.hash;

function show(hash: string): void {
  // The mark tells a visit through Back or Forward from a new one.
  history.replaceState({ isVisited: true }, "", hash || "#/");
  shownHash = location.hash;
  route.value = parse();
  const { section, id } = route.value;
  if (section && !id) lastAddresses.set(section, shownHash);
}

history.scrollRestoration = "manual";
show(location.hash);

addEventListener("hashchange", () => {
  scrolls.set(shownHash, scrollY);
  const isReturn = history.state?.isVisited || [...lastAddresses.values()].includes(location.hash);
  show(location.hash);
  arrival.value = { top: (isReturn && scrolls.get(shownHash)) || 0 };
});

export function go(hash: string): void {
  location.hash = hash;
}

/** The address of a list as it was last seen, with its page, search and order. */
export const lastAddress = (section: string) => lastAddresses.get(section) ?? `#/${section}`;

/** The present address with these parameters changed. An empty one is left out. */
export function addressWith(changes: Record<string, string>): string {
  const { section, query } = route.value;
  const kept = Object.entries({ ...Object.fromEntries(query), ...changes }).filter(([, value]) => value);
  return `#/${section}${kept.length > 0 ? `?${new URLSearchParams(kept)}` : ""}`;
}

/** Changes the address without adding to the history. */
export const replaceAddress = show;

/** Removes a link's values or token from the address bar and the history. */
export const forgetLink = () => show("#/");

/** The page of a job or a model. */
export const addressOf = (id: string) => `#/${id.startsWith("job-") ? "jobs" : "models"}/${id}`;
export const sweepAddress = (name: string) => `#/sweeps?${new URLSearchParams({ name })}`;
