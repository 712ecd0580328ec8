import type { ButtonHTMLAttributes } from "preact";
import { useEffect, useState } from "preact/hooks";
import { t } from "../i18n/index.ts";
import { Icon, type IconName } from "./Icon.tsx";

interface Props extends ButtonHTMLAttributes<HTMLButtonElement> {
  kind?: "plain" | "primary" | "quiet" | "danger";
  icon?: IconName;
  /** Shows a spinner. The button keeps the focus, which a disabled one would lose. */
  busy?: boolean;
  /** The caption, where it is plain text. */
  label?: string;
  /** Shows the icon alone, and the label as its name and tooltip. */
  compact?: boolean;
  /** Ignores the second click of a double click. The first may have brought this button under the pointer. */
  deliberate?: boolean;
}

export function Button({ compact, deliberate, onClick, ...props }: Props) {
  const { kind = compact ? "quiet" : "plain", icon, busy, label, children, ...rest } = props;
  const press: typeof onClick = (event) => (deliberate && event.detail > 1 ? undefined : onClick?.(event));
  const name = compact ? { "aria-label": label, title: label } : {};
  return (
    <button type="button" class={`button ${kind}`} aria-busy={busy} onClick={press} {...name} {...rest}>
      {busy ? <span class="spinner" /> : icon && <Icon name={icon} />}
      {!compact && (label ?? children)}
    </button>
  );
}

/** For plain HTTP on a local network, where browsers offer no navigator.clipboard. */
function copyByEvent(text: string): boolean {
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return copied;
}

export function CopyButton({ text, icon = "copy", children, ...rest }: Props & { text: string }) {
  const [outcome, setOutcome] = useState<"copied" | "notCopied">();
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(undefined), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);
  const onClick = async () => {
    const written = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    setOutcome(written || copyByEvent(text) ? "copied" : "notCopied");
  };
  return (
    <Button icon={outcome === "copied" ? "check" : icon} onClick={onClick} {...rest}>
      <span aria-live="polite">{outcome ? t()[outcome] : children}</span>
    </Button>
  );
}
