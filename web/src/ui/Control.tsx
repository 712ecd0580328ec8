import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import type { Message } from "../api/types.ts";
import { labelOf, translate } from "../i18n/index.ts";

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
  /** Marks the control. A sentence also takes the place of the help; `true` is for one that is shown elsewhere. */
  fault?: Message | string | boolean;
  wide?: boolean;
  children(attributes: ControlAttributes): ComponentChildren;
}

/** The label and the help around an input, tied to it for screen readers. */
export function Control({ label, code, help, fault = false, wide, children }: Props) {
  const id = useId();
  const sentence = typeof fault === "boolean" ? undefined : translate(fault);
  const note = sentence ?? help;
  return (
    <div class={wide ? "control wide" : "control"}>
      <label for={id}>
        {label} {code && <code>{code}</code>}
      </label>
      {children({ id, "aria-describedby": note && `${id}-note`, "aria-invalid": fault !== false })}
      {note && (
        <p id={`${id}-note`} class={sentence ? "help fault" : "help"}>
          {note}
        </p>
      )}
    </div>
  );
}

interface InputProps extends Omit<Props, "children" | "label"> {
  name: string;
  /** The one that goes with `name`, unless given. */
  label?: string;
  value: string;
  onInput(text: string): void;
  /** Buttons beside the input. */
  children?: ComponentChildren;
}

interface TextProps extends InputProps {
  placeholder?: string;
  inputMode?: "numeric" | "decimal" | "search" | "text";
  /** The id of a <datalist>. */
  list?: string;
}

export function TextControl({ name, value, placeholder, inputMode, list, onInput, children, ...control }: TextProps) {
  return (
    <Control label={labelOf(name)} {...control}>
      {(attributes) => (
        <div class="box">
          <input
            {...attributes}
            {...{ name, value, placeholder, inputMode, list }}
            type="text"
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
            onInput={(event) => onInput(event.currentTarget.value)}
          />
          {children}
        </div>
      )}
    </Control>
  );
}

export type Option = [value: string, caption: string];

/** A value that is no option, as a link may carry, is shown too, since it is what would be sent. */
export function SelectControl({
  name,
  value,
  options,
  onInput,
  children,
  ...control
}: InputProps & { options: Option[] }) {
  const all: Option[] = options.some(([each]) => each === value) ? options : [...options, [value, value]];
  return (
    <Control label={labelOf(name)} {...control}>
      {(attributes) => (
        <div class="box">
          <select {...attributes} {...{ name, value }} onChange={(event) => onInput(event.currentTarget.value)}>
            {all.map(([each, caption]) => (
              <option key={each} value={each}>
                {caption}
              </option>
            ))}
          </select>
          {children}
        </div>
      )}
    </Control>
  );
}
