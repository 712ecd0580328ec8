import { useState } from "preact/hooks";
import { useAction } from "../api/action.ts";
import { api } from "../api/routes.ts";
import type { Config, Request } from "../api/types.ts";
import { requestOf, typedValue } from "../form/draft.ts";
import { uploadObstacle } from "../form/uploads.ts";
import { whole } from "../i18n/format.ts";
import { labelOf, t } from "../i18n/index.ts";
import { summaryOf } from "../jobs/request.tsx";
import { useKept } from "../shell/kept.ts";
import { go, sweepAddress } from "../shell/router.ts";
import { Button } from "../ui/Button.tsx";
import { type Option, SelectControl, TextControl } from "../ui/Control.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { Failure } from "../ui/states.tsx";

interface Variation {
  field: string;
  text: string;
}

const FIRST = {
  name: "",
  variations: [
    { field: "learning_rate", text: "" },
    { field: "neuron_type", text: "" },
    { field: "seed", text: "1, 2, 3" },
  ] as Variation[],
};

/** A comma parts two values, except before digits such as "000", which can only be the rest of a number. */
function valuesOf(config: Config, { field: name, text }: Variation): (number | string)[] {
  const field = config.fields.find((each) => each.name === name);
  const pieces = text.normalize("NFKC").split(/[\s、]+|,(?!0\d\d)/);
  return field ? [...new Set(pieces.filter(Boolean).map((piece) => typedValue(field, piece)))] : [];
}

function NewSweep({ config }: { config: Config }) {
  const form = useKept("sweep", FIRST);
  const { name, variations } = form.value;
  const action = useAction({ about: form.value });
  const change = (changes: Partial<typeof FIRST>) => {
    form.value = { ...form.value, ...changes };
  };
  const request = requestOf(config) as Request;
  const vary: Record<string, (number | string)[]> = {};
  for (const variation of variations) {
    const values = [...new Set([...(vary[variation.field] ?? []), ...valuesOf(config, variation)])];
    if (values.length > 0) vary[variation.field] = values;
  }
  const runs = Object.values(vary).reduce((count, values) => count * values.length, 1);
  const add = async () => go(sweepAddress((await api.addSweep({ name: name.trim(), request, vary })).name));
  const fields = config.fields
    .filter((field) => field.name !== "name")
    .map(({ name }): Option => [name, labelOf(name)]);
  const faults = action.error?.fields ?? {};
  const obstacle = uploadObstacle();
  return (
    <>
      <p>
        {t().sweepOfForm} <a href="#/">{summaryOf(request)}</a>
      </p>
      <TextControl name="name" value={name} fault={"name" in faults} onInput={(name) => change({ name })} />
      {variations.map((variation, index) => {
        const set = (changes: Partial<Variation>) =>
          change({ variations: variations.with(index, { ...variation, ...changes }) });
        return (
          <div key={index} class="grid two">
            <SelectControl
              name={`field_${index}`}
              label={t().vary}
              value={variation.field}
              options={fields}
              onInput={(field) => set({ field })}
            />
            <TextControl
              name={`values_${index}`}
              label={t().values}
              value={variation.text}
              help={valuesOf(config, variation).join(" · ") || t().valuesHint}
              fault={variation.field in faults}
              onInput={(text) => set({ text })}
            />
          </div>
        );
      })}
      <div class="actions end">
        {obstacle && <p class="help fault">{obstacle}</p>}
        <Button
          deliberate
          kind="primary"
          icon="queue"
          busy={action.busy}
          disabled={!!obstacle}
          onClick={() => action.run(add)}
        >
          {t().queueRuns(whole(runs))}
        </Button>
      </div>
      <Failure error={action.error} />
    </>
  );
}

export function NewSweepButton({ config }: { config: Config }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button icon="plus" label={t().newSweep} onClick={() => setOpen(true)} />
      {isOpen && (
        <Dialog title={t().newSweep} onClose={() => setOpen(false)}>
          <NewSweep config={config} />
        </Dialog>
      )}
    </>
  );
}
