import { trouble } from "../api/poll.ts";
import { LaunchNotice } from "../form/LaunchNotice.tsx";
import { t, translate } from "../i18n/index.ts";
import { DownloadFailures } from "../ui/DownloadButton.tsx";
import { Notice } from "../ui/states.tsx";
import { route } from "./router.ts";

/** News that holds on every screen. It floats above the page, so that no button moves when it comes or goes. */
export function Banners() {
  const error = trouble.value;
  return (
    <div class="banners">
      {route.value.section !== "" && <LaunchNotice />}
      <DownloadFailures />
      {error && (
        <Notice tone="bad">
          <strong>{error.status === 0 ? t().serverGone : translate(error)}</strong> {t().outOfDate}
        </Notice>
      )}
    </div>
  );
}
