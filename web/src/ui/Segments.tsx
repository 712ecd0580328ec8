interface Props<T extends string> {
  label: string;
  options: readonly T[];
  chosen?: T;
  caption?(option: NoInfer<T>): string;
  hint?(option: NoInfer<T>): string | undefined;
  onChoose(option: NoInfer<T>): void;
}

/** A row of buttons of which at most one is pressed. */
export function Segments<T extends string>({ label, options, chosen, caption, hint, onChoose }: Props<T>) {
  return (
    <fieldset class="segments" aria-label={label}>
      {options.map((option) => (
        <button
          type="button"
          key={option}
          title={hint?.(option)}
          aria-pressed={option === chosen}
          onClick={() => onChoose(option)}
        >
          {caption?.(option) ?? option}
        </button>
      ))}
    </fieldset>
  );
}
