import { t, translate } from "../i18n/index.ts";
import { route } from "../shell/router.ts";
import { Notice } from "../ui/states.tsx";
import { dismiss, idOf, launch, resultOf } from "./launch.ts";

/** What has become of the form's last launch. */
export function LaunchNotice() {
  const last = launch.value;
  if (!last || last.isDismissed) return null;
  const isOnForm = route.value.section === "";
  const toForm = !isOnForm && <a href="#/">{t().backToForm}</a>;
  switch (last.stage) {
    case "sent":
      return isOnForm ? null : (
        <Notice tone="info">
          {t().launching} {toForm}
        </Notice>
      );
    case "made":
      return (
        <Notice tone="info" onClose={dismiss}>
          {t().made[last.kind]}{" "}
          <a href={resultOf(last)} onClick={dismiss}>
            {idOf(last)}
          </a>
        </Notice>
      );
    case "unanswered":
      return (
        <Notice tone="warn" onClose={dismiss}>
          {t().unanswered} {toForm}
        </Notice>
      );
    case "refused":
      return (
        <Notice tone="bad" onClose={dismiss}>
          <strong>{t().nothingStarted}</strong> {translate(last.error ?? "")} {toForm}
        </Notice>
      );
  }
}
