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

addEventListener("hashchange", () => {
  route.value = parse();
});

export function go(hash: string): void {
  location.hash = hash;
}

/** Removes a link's values or token from the address bar and the history. */
export function forgetLink(): void {
  history.replaceState(null, "", "#/");
  route.value = parse();
}
