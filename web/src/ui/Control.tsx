import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

export interface ControlAttributes {
  id: string;
  "aria-describedby"?: string;
  "aria-invalid": boolean;
}

interface Props {
  label: string;
  /** The field's name in a request. */
  code?: string;
  help?: string;
  /** Takes the place of the help. */
  fault?: string;
  wide?: boolean;
  children(attributes: ControlAttributes): ComponentChildren;
}

/** The label and the help around an input, tied to it for screen readers. */
export function Control({ label, code, help, fault, wide, children }: Props) {
  const id = useId();
  const note = fault ?? help;
  return (
    <div class={wide ? "control wide" : "control"}>
      <label for={id}>
        {label} {code && <code>{code}</code>}
      </label>
      {children({ id, "aria-describedby": note && `${id}-note`, "aria-invalid": fault !== undefined })}
      {note && (
        <p id={`${id}-note`} class={fault ? "help fault" : "help"}>
          {note}
        </p>
      )}
    </div>
  );
}

interface TextProps extends Omit<Props, "children"> {
  name: string;
  value: string;
  placeholder?: string;
  inputMode?: "numeric" | "decimal";
  onInput(text: string): void;
}

export function TextControl({ name, value, placeholder, inputMode, onInput, ...control }: TextProps) {
  return (
    <Control {...control}>
      {(attributes) => (
        <input
          {...attributes}
          {...{ name, value, placeholder, inputMode }}
          type="text"
          autocomplete="off"
          spellcheck={false}
          onInput={(event) => onInput(event.currentTarget.value)}
        />
      )}
    </Control>
  );
}

/** What was typed into a numeric input: a number, or else the text itself, for the server to refuse by name. */
export function numberOrText(text: string): number | string {
  // A Japanese input method types full-width digits.
  const plain = text.replace(/[！-～]/g, (character) => character.normalize("NFKC")).trim();
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : text;
}
