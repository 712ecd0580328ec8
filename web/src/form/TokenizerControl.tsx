import { useAction } from "../api/action.ts";
import { useResource } from "../api/poll.ts";
import { api } from "../api/routes.ts";
import { whole } from "../i18n/format.ts";
import { t } from "../i18n/index.ts";
import { Button } from "../ui/Button.tsx";
import { shownText } from "./draft.ts";
import { FieldControl, type FieldProps } from "./FieldControl.tsx";

/** The tokenizer's name, with the known ones to pick from and a button that fetches any other. */
export function TokenizerControl({ config, field, fault, onFetched }: FieldProps & { onFetched(): void }) {
  const known = useResource(api.tokenizers, () => undefined);
  const name = shownText(config, field).trim();
  const fetching = useAction({ about: name });
  const chosen = known.data?.tokenizers.find((tokenizer) => tokenizer.name === name);

  const fetchIt = async () => {
    await api.fetchTokenizer(name);
    known.reload();
    onFetched();
  };
  return (
    <FieldControl
      {...{ config, field }}
      fault={fetching.error ?? fault}
      help={chosen && t().vocabulary(whole(chosen.vocab_size), chosen.available)}
      list="tokenizers"
    >
      <datalist id="tokenizers">
        {known.data?.tokenizers.map((tokenizer) => (
          <option key={tokenizer.name} value={tokenizer.name} />
        ))}
      </datalist>
      {known.data && name && !chosen?.available && (
        <Button icon="download" busy={fetching.busy} onClick={() => fetching.run(fetchIt)}>
          {t().fetch}
        </Button>
      )}
    </FieldControl>
  );
}
