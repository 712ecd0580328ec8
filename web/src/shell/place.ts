// Keeps the user's place, as a browser would for separate documents: the scroll position and the keyboard's focus.

const USER_EVENTS = ["wheel", "touchstart", "keydown", "pointerdown"];

/** Scrolls to `top`, and again as the screen's data arrives, until the user acts or the result is called. */
export function holdScroll(top: number): () => void {
  scrollTo(0, top);
  const controller = new AbortController();
  const observer = new ResizeObserver(() => scrollTo(0, top));
  const stop = () => {
    observer.disconnect();
    controller.abort();
  };
  if (top > 0) observer.observe(document.body);
  for (const type of USER_EVENTS) addEventListener(type, stop, { signal: controller.signal, passive: true });
  return stop;
}

/** When the focused control goes or is turned off, gives the focus to the nearest thing around it that remains. */
export function keepFocusIn(root: HTMLElement): void {
  let around: HTMLElement[] = [];
  root.addEventListener("focusin", (event) => {
    around = event.composedPath().filter((node) => node instanceof HTMLElement);
  });
  new MutationObserver(() => {
    const [focused] = around;
    const isUsable = (element: HTMLElement) => element.isConnected && !element.matches(":disabled");
    if (!focused || isUsable(focused)) return;
    const heir = around.find(isUsable);
    around = [];
    if (!heir || ![focused, document.body, null].includes(document.activeElement as HTMLElement)) return;
    heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }).observe(root, { subtree: true, childList: true, attributeFilter: ["disabled"] });
}
