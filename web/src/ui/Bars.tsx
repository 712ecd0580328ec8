export type Bar = [label: string, value: number | null, color: string];

/** A few amounts on one scale. */
export function Bars({ bars, format }: { bars: Bar[]; format(value: number | null): string }) {
  const most = Math.max(...bars.map(([, value]) => value ?? 0)) || 1;
  return (
    <dl class="bars">
      {bars.map(([label, value, color]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>
            {format(value)}
            <span style={{ width: `${(100 * (value ?? 0)) / most}%`, background: `var(--${color})` }} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
