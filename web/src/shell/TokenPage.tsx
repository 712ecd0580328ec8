import { useEffect, useRef, useState } from "preact/hooks";
import { setToken, token, tokenPlace } from "../api/client.ts";
import { t, translate } from "../i18n/index.ts";
import { Button } from "../ui/Button.tsx";
import { Control } from "../ui/Control.tsx";
import { PageHead } from "../ui/states.tsx";

export function TokenPage() {
  const [text, setText] = useState("");
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current?.focus(), []);
  return (
    <form
      class="card narrow"
      onSubmit={(event) => {
        event.preventDefault();
        setToken(text);
      }}
    >
      <PageHead title={t().tokenNeeded} lede={t().tokenWhy} />
      <Control
        label={t().token}
        help={translate(tokenPlace.value ?? t().tokenWhere)}
        fault={token.value && !text ? t().tokenWrong : undefined}
      >
        {(attributes) => (
          <input
            {...attributes}
            ref={input}
            type="password"
            name="token"
            autocomplete="off"
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
        )}
      </Control>
      <Button type="submit" kind="primary" icon="key" label={t().unlock} />
    </form>
  );
}
