import { language, setLanguage, t } from "../i18n/index.ts";
import icon from "../icon.svg";
import { Button } from "../ui/Button.tsx";
import { route } from "./router.ts";
import { isDark, switchTheme } from "./theme.ts";

export function Header() {
  const { section } = route.value;
  const current = { compare: "jobs", sweeps: "queue" }[section] ?? section;
  const links = { "": t().train, jobs: t().jobs, queue: t().queue, models: t().models };
  const other = language.value === "en" ? "ja" : "en";
  return (
    <header>
      <div class="bar">
        <a class="brand" href="#/" aria-label="spikefit">
          <img src={icon} alt="" width={28} height={28} />
          <span>spikefit</span>
        </a>
        <nav aria-label={t().sections}>
          {Object.entries(links).map(([name, label]) => (
            <a key={name} href={`#/${name}`} aria-current={name === current ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <Button
          kind="quiet"
          lang={other}
          label={other === "ja" ? "日本語" : "English"}
          onClick={() => setLanguage(other)}
        />
        <Button
          compact
          icon={isDark.value ? "sun" : "moon"}
          label={isDark.value ? t().lightTheme : t().darkTheme}
          onClick={switchTheme}
        />
      </div>
    </header>
  );
}
