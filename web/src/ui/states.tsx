import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { ApiError } from "../api/error.ts";
import { t, translate } from "../i18n/index.ts";
import { lastAddress } from "../shell/router.ts";
import { Button } from "./Button.tsx";
import { Icon, type IconName } from "./Icon.tsx";

interface Children {
  children?: ComponentChildren;
}

export function Notice({ tone, onClose, children }: Children & { tone: "bad" | "warn" | "info"; onClose?(): void }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <Icon name={tone === "info" ? "spike" : "alert"} />
      <div>{children}</div>
      {onClose && <Button compact icon="close" label={t().close} onClick={onClose} />}
    </div>
  );
}

export function Failure({ error, children }: Children & { error?: ApiError }) {
  return error ? (
    <Notice tone="bad">
      {translate(error)}
      {children}
    </Notice>
  ) : null;
}

export function Empty({ icon, title, children }: Children & { icon: IconName; title: string }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Shows a spinner while data loads, or the error that stopped it. A lost server is reported by the banner instead. */
export function Pending({ error }: { error?: ApiError }) {
  if (error?.status) {
    return (
      <Empty
        icon={error.status === 404 ? "question" : "alert"}
        title={error.status === 404 ? t().notFound : t().failed}
      >
        <p>{translate(error)}</p>
      </Empty>
    );
  }
  return (
    <p class="empty muted">
      <span class="spinner" />
      {t().loading}
    </p>
  );
}

interface HeadProps extends Children {
  title: string;
  /** Beside the title. */
  badge?: ComponentChildren;
  lede?: ComponentChildren;
  /** The list that the screen belongs to. */
  back?: "jobs" | "models" | "queue";
}

/** A screen's title, which is the tab's too, and its actions. */
export function PageHead({ title, badge, lede, back, children }: HeadProps) {
  useEffect(() => {
    document.title = `${title} · spikefit`;
  }, [title]);
  return (
    <div class="page-head">
      <div>
        {back && (
          <a class="back" href={lastAddress(back)}>
            <Icon name="back" />
            {t()[back]}
          </a>
        )}
        <div class="title">
          <h1>{title}</h1>
          {badge}
        </div>
        {lede && <p class="muted">{lede}</p>}
      </div>
      {children && <div class="actions">{children}</div>}
    </div>
  );
}

export function Card({ title, tools, children }: Children & { title: string; tools?: ComponentChildren }) {
  return (
    <section class="card">
      <div class="card-head">
        <h2>{title}</h2>
        {tools}
      </div>
      {children}
    </section>
  );
}

/** A labelled figure, inside a <dl>. */
export function Figure({ label, note, children }: Children & { label: string; note?: string }) {
  return (
    <div class="figure">
      <dt>{label}</dt>
      <dd>
        <strong>{children}</strong>
        {note && <small> {note}</small>}
      </dd>
    </div>
  );
}

/** A box that may scroll, and so takes the keyboard's focus. */
export function Scroller({ label, children, ...rest }: Children & { label: string; class?: string }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: without it, a keyboard cannot scroll the box.
    <section class="scroller" aria-label={label} tabIndex={0} {...rest}>
      {children}
    </section>
  );
}

/** Text as it is, with its spaces and line breaks. */
export function Verbatim({ label, children }: Children & { label: string }) {
  return (
    <Scroller class="scroller verbatim" label={label}>
      <pre>{children}</pre>
    </Scroller>
  );
}
