import type { Config } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { t } from "../i18n/index.ts";
import { Segments } from "../ui/Segments.tsx";
import { applies, asDraft, replaceDraft, without } from "./draft.ts";

export function Presets({ config, request }: { config: Config; request: Values }) {
  const names = Object.keys(config.presets);
  const fieldsOf = (name = "") => config.presets[name] ?? {};
  const values: Values = { ...config.defaults, ...request };
  const isMatch = (name: string) =>
    Object.entries(fieldsOf(name)).every(
      ([field, value]) => !applies(field, values.architecture) || values[field] === value,
    );
  const chosen = names.find(isMatch);
  // Not every preset fills the same fields, so the values of the last one are taken out first.
  const choose = (name: string) =>
    replaceDraft({ ...without(Object.keys(fieldsOf(chosen))), ...asDraft(fieldsOf(name)) }, "preset");
  return (
    <Segments
      label={t().presets}
      options={names}
      chosen={chosen}
      hint={(name) => t().presetHints[name]}
      onChoose={choose}
    />
  );
}
