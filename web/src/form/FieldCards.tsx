import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Config, Field } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { t } from "../i18n/index.ts";
import { Button } from "../ui/Button.tsx";
import { Icon } from "../ui/Icon.tsx";
import { Card } from "../ui/states.tsx";
import { isChanged, layout, replaceDraft, without } from "./draft.ts";
import type { Faults } from "./faults.ts";
import { Presets } from "./Presets.tsx";

/** How the folded fields are grouped. Any other goes with the last group. */
const GROUPS = {
  run: ["steps", "epochs", "name", "seed", "base_model_id", "checkpoint_every"],
  device: ["device", "gpu", "precision", "micro_batch_size"],
  neurons: ["threshold", "leak", "firing_penalty", "dropout"],
  validation: ["validation_fraction", "eval_every", "eval_tokens"],
  optimizer: ["optimizer", "weight_decay", "warmup_steps", "grad_clip"],
};
type Group = keyof typeof GROUPS;

function fieldsOf(group: Group, fields: Field[]): Field[] {
  const listed = GROUPS[group].flatMap((name) => fields.filter((field) => field.name === name));
  const others = fields.filter(({ name }) => !Object.values(GROUPS).flat().includes(name));
  return group === "optimizer" ? [...listed, ...others] : listed;
}

interface Props {
  config: Config;
  request: Values;
  control(field: Field): ComponentChildren;
}

function ResetButton({ fields, label }: { fields: Field[]; label: string }) {
  const reset = () => replaceDraft(without(fields.map(({ name }) => name)), "reset");
  return <Button kind="quiet" label={label} onClick={reset} />;
}

export function ModelCard({ config, request, control }: Props) {
  // These include the one of n_heads and connectivity that is not on view.
  const own = config.fields.filter((field) => field.primary || field.name === "connectivity");
  const tools = (
    <div class="actions">
      <Presets {...{ config, request }} />
      <ResetButton fields={own} label={t().reset} />
    </div>
  );
  return (
    <Card title={t().modelAndBatch} tools={tools}>
      <div class="grid four">{layout(config).primary.map(control)}</div>
    </Card>
  );
}

export function MoreSettings({ config, request, control, faults }: Props & { faults: Faults }) {
  const fold = useRef<HTMLDetailsElement>(null);
  const { more } = layout(config);
  const changed = more.filter((field) => isChanged(config, field));
  const hasFault = more.some(({ name }) => name in faults);
  useEffect(() => {
    if (hasFault && fold.current) fold.current.open = true;
  }, [hasFault]);
  return (
    <details ref={fold} class="card">
      <summary>
        <Icon name="chevron" />
        <h2>{t().moreSettings}</h2>
        <span class="chips">
          {changed.map(({ name }) => (
            <code key={name}>
              {name} {request[name]}
            </code>
          ))}
        </span>
        {changed.length === 0 && <span class="muted">{t().moreSettingsHint}</span>}
      </summary>
      {(Object.keys(GROUPS) as Group[]).map((group) => (
        <div key={group} class="group">
          <h3>{t().groups[group]}</h3>
          <div class={GROUPS[group].length % 3 === 0 ? "grid three" : "grid two"}>
            {fieldsOf(group, more).map(control)}
          </div>
        </div>
      ))}
      <div class="actions end">
        <ResetButton fields={more} label={t().resetThese} />
      </div>
    </details>
  );
}
