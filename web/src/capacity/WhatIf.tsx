import { useState } from "preact/hooks";
import { givenNumbers, type Values } from "../api/values.ts";
import { t } from "../i18n/index.ts";
import { type Option, SelectControl, TextControl } from "../ui/Control.tsx";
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

type Sizes = { gpu_free_mb: string; gpu_total_mb: string };

function Plan({ request, sizes, onSizes, onRemedy }: Props & { sizes: Sizes; onSizes(sizes: Sizes): void }) {
  const capacity = useCapacity(request, { card: givenNumbers(sizes) });
  // With both boxes blank, the report is the real device's.
  const isImagined = capacity.report?.hypothetical !== false;
  return (
    <>
      <div class="grid two">
        {Object.entries(sizes).map(([name, value]) => (
          <TextControl
            key={name}
            {...{ name, value }}
            fault={capacity.error?.fields[name]}
            inputMode="decimal"
            onInput={(text) => onSizes({ ...sizes, [name]: text })}
          />
        ))}
      </div>
      <div class="capacity" aria-busy={capacity.isStale}>
        <div aria-live="polite">{isImagined && <Verdict capacity={capacity} />}</div>
        {isImagined && capacity.report && (
          <div class="stack">
            <Amounts report={capacity.report} />
            <MemoryBar report={capacity.report} />
            <Remedies {...{ capacity, onRemedy }} />
          </div>
        )}
      </div>
    </>
  );
}

/** The same request on an imagined card. Its report has no effect on the launch button. */
export function WhatIf(props: Props) {
  const [sizes, setSizes] = useState<Sizes>();
  const name = sizes ? (Object.keys(CARDS).find((card) => String(CARDS[card]) === sizes.gpu_total_mb) ?? "other") : "";
  const choose = (card: string) => {
    const total = String(CARDS[card] ?? 16384);
    setSizes(card ? { gpu_free_mb: total, gpu_total_mb: total } : undefined);
  };
  const cards = Object.keys(CARDS).map((card): Option => [card, card]);
  return (
    <section class="card what-if">
      <SelectControl
        name="what_if"
        label={t().whatIf}
        help={t().whatIfHelp}
        value={name}
        options={[["", t().noCard], ...cards, ["other", t().otherCard]]}
        onInput={choose}
      />
      {sizes && <Plan {...props} sizes={sizes} onSizes={setSizes} />}
    </section>
  );
}
