import type { Request } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { applies } from "../form/draft.ts";
import { NONE } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { addressOf } from "../shell/router.ts";
import { textName } from "../text/datasets.ts";
import { CopyButton } from "../ui/Button.tsx";
import { Card } from "../ui/states.tsx";

/** A request's shape and text in one line. */
export function summaryOf(request: Request): string {
  const { architecture, d_model, num_blocks, neuron_type, learning_rate, tokenizer, device, dataset } = request;
  const kind = applies("n_heads", architecture) ? "dense" : "sparse";
  return [
    kind,
    `d ${d_model} × ${num_blocks}`,
    neuron_type,
    `lr ${learning_rate}`,
    tokenizer,
    device,
    textName(dataset),
  ].join(" · ");
}

/** A link to the model or job that a run started from, if there is one. */
export function Parent({ id }: { id?: string | null }) {
  return id ? (
    <span class="parent">
      {t().trainedFrom} <a href={addressOf(id)}>{id}</a>
    </span>
  ) : null;
}

/** A field's value as a person knows it: a text by its name. */
export function shownValue(name: string, value: unknown): string {
  const isText = name === "dataset" || (name === "validation_dataset" && value);
  return isText ? textName(value as string | null) : String(value ?? "") || NONE;
}

export function RequestCard({ request }: { request: Values }) {
  return (
    <Card
      title={t().exactRequest}
      tools={
        <CopyButton kind="quiet" text={JSON.stringify(request, null, 2)}>
          {t().copyJson}
        </CopyButton>
      }
    >
      <dl class="request">
        {Object.entries(request).map(([name, value]) => (
          <div key={name}>
            <dt>
              <code>{name}</code>
            </dt>
            <dd>{shownValue(name, value)}</dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}
