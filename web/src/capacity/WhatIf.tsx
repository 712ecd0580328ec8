import { useState } from "preact/hooks";
import type { Query } from "../api/client.ts";
import type { Values } from "../api/values.ts";
import { t } from "../i18n/index.ts";
import { Control, numberOrText, TextControl } from "../ui/Control.tsx";
import { MemoryBar } from "./MemoryBar.tsx";
import { Amounts, Remedies, type RemedyProps, Verdict } from "./parts.tsx";
import { useCapacity } from "./useCapacity.ts";

/** Common cards, with roughly the MiB that nvidia-smi shows. Choosing one only fills in the two boxes. */
const CARDS: Record<string, number> = {
  "RTX 2070 (8 GB)": 8192,
  "T4 (16 GB)": 15360,
  "RTX 4090 (24 GB)": 24564,
  "A100 (40 GB)": 40960,
  "L40S (48 GB)": 46068,
  "H100 (80 GB)": 81559,
  "H200 (141 GB)": 143771,
};

interface Props extends Pick<RemedyProps, "onRemedy"> {
  request: Values;
}

function Plan({ request, card, onRemedy }: Props & { card: Query }) {
  const capacity = useCapacity(request, card);
  return (
    <div class="capacity" aria-busy={capacity.isStale}>
      <div aria-live="polite">
        <Verdict capacity={capacity} />
      </div>
      {capacity.report && (
        <div class="stack">
          <Amounts report={capacity.report} />
          <MemoryBar report={capacity.report} />
          <Remedies {...{ capacity, onRemedy }} />
        </div>
      )}
    </div>
  );
}

/** The same request on an imagined card. Its report has no effect on the launch button. */
export function WhatIf(props: Props) {
  const [sizes, setSizes] = useState<{ gpu_free_mb: string; gpu_total_mb: string }>();
  const name = sizes ? (Object.keys(CARDS).find((card) => String(CARDS[card]) === sizes.gpu_total_mb) ?? "other") : "";
  const choose = (card: string) => {
    const total = String(CARDS[card] ?? 16384);
    setSizes(card ? { gpu_free_mb: total, gpu_total_mb: total } : undefined);
  };
  return (
    <section class="card what-if">
      <Control label={t().whatIf} help={t().whatIfHelp}>
        {(attributes) => (
          <select {...attributes} value={name} onChange={(event) => choose(event.currentTarget.value)}>
            <option value="">{t().noCard}</option>
            {Object.keys(CARDS).map((card) => (
              <option key={card} value={card}>
                {card}
              </option>
            ))}
            <option value="other">{t().otherCard}</option>
          </select>
        )}
      </Control>
      {sizes && (
        <>
          <div class="grid two">
            {Object.entries(sizes).map(([size, value]) => (
              <TextControl
                key={size}
                name={size}
                label={t().options[size] ?? size}
                value={value}
                inputMode="decimal"
                onInput={(text) => setSizes({ ...sizes, [size]: text })}
              />
            ))}
          </div>
          {sizes.gpu_free_mb && sizes.gpu_total_mb && (
            <Plan
              {...props}
              card={{ gpu_free_mb: numberOrText(sizes.gpu_free_mb), gpu_total_mb: numberOrText(sizes.gpu_total_mb) }}
            />
          )}
        </>
      )}
    </section>
  );
}
