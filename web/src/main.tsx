import inter from "@fontsource-variable/inter/files/inter-latin-wght-normal.woff2";
import { effect } from "@preact/signals";
import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import { setToken } from "./api/client.ts";
import { App } from "./shell/App.tsx";
import { forgetLink, route } from "./shell/router.ts";
import "./styles/tokens.css";
import "./styles/page.css";
import "./styles/controls.css";
import "./styles/form.css";
import "./styles/capacity.css";
import "./styles/lists.css";
import "./styles/runs.css";

document.fonts.add(new FontFace("Inter", `url(${inter})`, { weight: "100 900", display: "swap" }));

effect(() => {
  if (!route.value.section.startsWith("token=")) return;
  setToken(new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token") ?? "");
  forgetLink();
});

// A file dropped where nothing takes it would replace the page.
for (const type of ["dragover", "drop"] as const) {
  addEventListener(type, (event) => {
    if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
  });
}

render(<App />, document.body);
