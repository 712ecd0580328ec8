import { useState } from "preact/hooks";
import { address } from "../api/client.ts";
import { LAUNCH_PATH } from "../api/routes.ts";
import type { Config } from "../api/types.ts";
import type { Values } from "../api/values.ts";
import { t } from "../i18n/index.ts";
import { Button, CopyButton } from "../ui/Button.tsx";
import { Dialog } from "../ui/Dialog.tsx";
import { Segments } from "../ui/Segments.tsx";
import { Verbatim } from "../ui/states.tsx";
import { cliCommand, curlCommand, pythonCommand } from "./commands.ts";

const KINDS = ["CLI", "curl", "Python"] as const;

export function CommandButton({ config, request }: { config: Config; request: Values }) {
  const [isOpen, setOpen] = useState(false);
  const [kind, setKind] = useState<(typeof KINDS)[number]>("CLI");
  const command = {
    CLI: () => cliCommand(config.fields, request),
    curl: () => curlCommand(address(LAUNCH_PATH), request),
    Python: () => pythonCommand(new URL(".", location.href).href.replace(/\/$/, ""), request),
  }[kind];
  return (
    <>
      <Button icon="terminal" onClick={() => setOpen(true)}>
        {t().copyAsCommand}
      </Button>
      {isOpen && (
        <Dialog title={t().copyAsCommand} onClose={() => setOpen(false)}>
          <div class="actions spread">
            <Segments label={t().commandKind} options={KINDS} chosen={kind} onChoose={setKind} />
            <CopyButton kind="primary" text={command()}>
              {t().copy}
            </CopyButton>
          </div>
          <Verbatim label={kind}>{command()}</Verbatim>
          {kind !== "CLI" && <p class="help">{t().commandToken}</p>}
        </Dialog>
      )}
    </>
  );
}
