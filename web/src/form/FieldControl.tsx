import type { ComponentChildren } from "preact";
import type { Config, Field, Message } from "../api/types.ts";
import { t, translate } from "../i18n/index.ts";
import { Control } from "../ui/Control.tsx";
import { setField, shownText } from "./draft.ts";

export interface FieldProps {
  config: Config;
  field: Field;
  /** The server's sentence, where it refuses the value. */
  fault?: Message;
}

interface Extras {
  /** The id of a <datalist>. */
  list?: string;
  help?: string;
  /** Inside the box, after the text. */
  children?: ComponentChildren;
}

export function FieldControl({ config, field, fault, list, help, children }: FieldProps & Extras) {
  const { name, type } = field;
  const value = shownText(config, field);
  const [label = name, ownHelp = field.help] = t().fields[name] ?? [];
  const rule = type !== "choice" && field.default_rule_message;
  return (
    <Control
      label={label}
      help={help ?? (rule ? t().ifBlank(ownHelp, translate(rule)) : ownHelp)}
      code={label.toLowerCase() === name.replaceAll("_", " ") ? undefined : name}
      fault={fault && translate(fault)}
      wide={name === "architecture" || name === "tokenizer"}
    >
      {(attributes) =>
        type === "choice" ? (
          <select
            {...attributes}
            name={name}
            value={value}
            onChange={(event) => setField(name, event.currentTarget.value)}
          >
            {/* A link may carry a value that is no choice. It is shown, since it is what would be sent. */}
            {[...new Set([...(field.choices ?? []), value])].map((choice) => (
              <option key={choice} value={choice}>
                {choice}
              </option>
            ))}
          </select>
        ) : (
          <div class="box">
            <input
              {...attributes}
              {...{ name, value, list }}
              type="text"
              placeholder={rule ? t().automatic : undefined}
              inputMode={type === "integer" ? "numeric" : "text"}
              autocomplete="off"
              autocapitalize="off"
              spellcheck={false}
              onInput={(event) => setField(name, event.currentTarget.value)}
            />
            {children}
          </div>
        )
      }
    </Control>
  );
}
