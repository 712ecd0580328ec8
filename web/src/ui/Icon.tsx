const paths = {
  alert: "M12 8v5M12 16.5v.01M10.3 3.9 2.4 17.5a2 2 0 0 0 1.7 3h15.8a2 2 0 0 0 1.7-3L13.7 3.9a2 2 0 0 0-3.4 0z",
  back: "m14 6-6 6 6 6",
  chart: "M4 4v16h16M8 8c2 6 5 7.5 11 8",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m9 6 6 6-6 6",
  chip: "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM15 5V4H4v11h1",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  exclamation: "M12 5.5v8M12 18.5v.01",
  key: "M11 13 20 4M16.5 7.5l3 3M12 16a4 4 0 1 1-8 0 4 4 0 0 1 8 0z",
  link: "M10 14l4-4M11 6.5l1-1a4.5 4.5 0 0 1 6.5 6.5l-1 1M13 17.5l-1 1A4.5 4.5 0 0 1 5.5 12l1-1",
  moon: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  picture: "M4 5h16v14H4zM4 16l5-5 4.5 4.5L16 13l4 4M15.5 9v.01",
  play: "M7 5v14l12-7z",
  plus: "M12 5v14M5 12h14",
  queue: "M4 6h16M4 12h16M4 18h8M18 15v6M15 18h6",
  question: "M8.5 9a3.5 3.5 0 1 1 5 3.2c-1 .5-1.5 1.2-1.5 2.3M12 18.5v.01",
  spike: "M2 15h3.5c2 0 3-1.5 3.6-4L10.5 4l2.3 15c.5-2.8 1.7-4 4-4H22",
  stop: "M6.5 6.5h11v11h-11z",
  sun: "M16 12a4 4 0 1 1-8 0 4 4 0 0 1 8 0zM12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4",
  terminal: "m5 7 5 5-5 5M13 17h6",
  trash: "M4 7h16M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  undo: "M9 5 4 10l5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3",
  upload: "M12 16V5M7 9.5l5-5 5 5M5 20h14",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}
