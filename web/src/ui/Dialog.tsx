import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../api/action.ts";
import { t } from "../i18n/index.ts";
import { Button } from "./Button.tsx";
import type { IconName } from "./Icon.tsx";
import { Failure } from "./states.tsx";

interface DialogProps {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}

/** A modal dialog, open for as long as it is mounted. */
export function Dialog({ title, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={onClose}>
      <div class="card-head">
        <h2 id={titleId}>{title}</h2>
        <Button compact icon="close" label={t().close} onClick={onClose} />
      </div>
      {children}
    </dialog>
  );
}

interface ConfirmProps {
  label: string;
  icon: IconName;
  /** Shows the icon alone. */
  compact?: boolean;
  kind?: "primary";
  disabled?: boolean;
  question: string;
  consequence: string;
  /** Says just what is at stake. */
  children?: ComponentChildren;
  action(): Promise<unknown>;
}

/** A button for something that cannot be undone. It asks first, and shows a refusal in place. */
export function ConfirmButton({ label, question, consequence, children, action, ...button }: ConfirmProps) {
  const [isOpen, setOpen] = useState(false);
  const { busy, error, run, dismiss } = useAction();
  const close = () => {
    setOpen(false);
    dismiss();
  };
  const confirm = () => run(() => action().then(close));
  return (
    <>
      <Button label={label} {...button} onClick={() => setOpen(true)} />
      {isOpen && (
        <Dialog title={question} onClose={close}>
          {children}
          <p>{consequence}</p>
          <div class="actions end">
            <Button onClick={close}>{t().keep}</Button>
            <Button deliberate kind="danger" busy={busy} label={label} onClick={confirm} />
          </div>
          <Failure error={error} />
        </Dialog>
      )}
    </>
  );
}
