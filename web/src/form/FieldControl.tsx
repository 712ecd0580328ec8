import type { ComponentChildren } from "preact";
import type { Config, Field } from "../api/types.ts";
import { cardOptions, useCards } from "../capacity/cards.ts";
import { labelOf, t, translate } from "../i18n/index.ts";
import { type Option, SelectControl, TextControl } from "../ui/Control.tsx";
import { hasBase, setField, shownText } from "./draft.ts";
import type { Faults } from "./faults.ts";

export interface FieldProps {
  config: Config;
  field: Field;
  fault?: Faults[string];
}

interface Extras {
  /** The id of a <datalist>. */
  list?: string;
  help?: string;
  /** Makes it a list to choose from. */
  options?: Option[];
  /** Inside the box, after the text. */
  children?: ComponentChildren;
}

export function FieldControl({ config, field, fault, list, help, options, children }: FieldProps & Extras) {
  const { name, type, choices } = field;
  const value = shownText(config, field);
  const fieldHelp = t().fields[name]?.[1] ?? field.help;
  const ownHelp = choices?.includes(value) ? (t().choices[value] ?? fieldHelp) : fieldHelp;
  const isInherited = hasBase() && field.default === null && name !== "base_model_id";
  const rule = !isInherited && field.default_rule_message;
  const common = {
    ...{ name, value, fault },
    code: labelOf(name).toLowerCase() === name.replaceAll("_", " ") ? undefined : name,
    wide: name === "architecture" || name === "tokenizer",
    onInput: (text: string) => setField(name, text),
  };
  const listed = options ?? choices?.map((choice): Option => [choice, choice]);
  if (listed) return <SelectControl {...common} help={help ?? ownHelp} options={listed} />;
  return (
    <TextControl
      {...common}
      list={list}
      help={help ?? (rule ? t().ifBlank(ownHelp, translate(rule)) : ownHelp)}
      placeholder={isInherited ? t().fromBase : rule ? t().automatic : undefined}
      inputMode={type === "integer" ? "numeric" : "text"}
    >
      {children}
    </TextControl>
  );
}

/** The visible cards, with their free memory. */
export function CardControl(props: FieldProps) {
  const options: Option[] = [["", t().firstCard], ...cardOptions(useCards())];
  return <FieldControl {...props} options={options} />;
}
