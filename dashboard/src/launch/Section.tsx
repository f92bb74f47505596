import { useState, type ReactNode } from "react";

import type { Key } from "./choices";

interface Props {
  title: string;
  keys: Key[];
  /** Those that show while it is closed. It only names the others. */
  wanted: Key[];
  /** It is then left out if it has nothing to show. */
  searching?: boolean;
  field: (key: Key) => ReactNode;
}

export function Section({ title, keys, wanted, searching, field }: Props) {
  const [open, setOpen] = useState(false);
  // So that a field does not vanish when it is cleared on the way to a new value.
  const [touched, setTouched] = useState<string[]>([]);
  const shown = keys.filter((key) => open || wanted.includes(key) || touched.includes(key.name));
  const others = keys.filter((key) => !shown.includes(key)).map(({ path }) => path.at(-1));
  const toggle = () => {
    setOpen(!open);
    setTouched([]);
  };
  if (searching && !shown.length) return null;
  return (
    <div className="section">
      <h3>
        <button aria-expanded={open} onClick={toggle}>
          {title}
        </button>
      </h3>
      {shown.length > 0 && (
        <div className="fields" onFocus={() => setTouched(shown.map(({ name }) => name))}>
          {shown.map(field)}
        </div>
      )}
      {others.length > 0 && (
        <p className="notes">
          {shown.length > 0 && "Also "}
          {[...new Set(others)].join(", ")}
        </p>
      )}
    </div>
  );
}
