import { useEffect, useId, useRef, useState, type ReactNode } from "react";

/** A value alone, or a value and its text. */
export type Option = string | readonly [string, string];

export function Options({ options }: { options: readonly Option[] }) {
  return options.map((option) => {
    const [value, text] = typeof option === "string" ? [option, option] : option;
    return (
      <option key={value} value={value}>
        {text}
      </option>
    );
  });
}

interface SelectProps {
  name: string;
  value: string;
  options: readonly Option[];
  onChange: (value: string) => void;
}

export function Select({ name, value, options, onChange }: SelectProps) {
  const id = useId();
  return (
    <div className="select">
      <label htmlFor={id}>{name}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.target.value)}>
        <Options options={options} />
      </select>
    </div>
  );
}

export function Copy({ name, text }: { name: string; text: string }) {
  const [copied, setCopied] = useState<string>();
  const block = useRef<HTMLPreElement>(null);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(text);
    } catch {
      // Plain HTTP has no clipboard, except on loopback.
      if (block.current) getSelection()?.selectAllChildren(block.current);
    }
  };
  return (
    <div className="copy">
      <pre ref={block} role="region" aria-label={name} tabIndex={0}>
        {text}
      </pre>
      <button className="small" onClick={() => void copy()}>
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

interface FileProps {
  name: string;
  busy: boolean;
  multiple?: boolean;
  onFile: (file: File, ...others: File[]) => void;
}

export function FileButton({ name, busy, multiple, onFile }: FileProps) {
  return (
    <label className="button">
      {busy ? "Uploading…" : name}
      <input
        className="unseen"
        type="file"
        disabled={busy}
        multiple={multiple}
        onChange={({ target }) => {
          const [file, ...others] = target.files ?? [];
          if (file) onFile(file, ...others);
          target.value = "";
        }}
      />
    </label>
  );
}

/** Downloads, each a name and an address. */
export function Downloads({ name, links }: { name: string; links: [string, string][] }) {
  const menu = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    const close = (event: MouseEvent | KeyboardEvent) => {
      const toggling = event.target === menu.current?.firstElementChild;
      const leaving = "key" in event ? event.key === "Escape" : !toggling;
      if (menu.current && leaving) menu.current.open = false;
    };
    addEventListener("click", close);
    addEventListener("keydown", close);
    return () => {
      removeEventListener("click", close);
      removeEventListener("keydown", close);
    };
  }, []);
  return (
    <details className="menu" ref={menu}>
      <summary className="button">{name}</summary>
      <div>
        {links.map(([text, href]) => (
          <a key={href} href={href} download>
            {text}
          </a>
        ))}
      </div>
    </details>
  );
}

interface ConfirmProps {
  name: string;
  onConfirm: () => void;
  children: ReactNode;
}

export function Confirm({ name, onConfirm, children }: ConfirmProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  return (
    <>
      <button onClick={() => dialog.current?.showModal()}>{name}</button>
      <dialog ref={dialog} aria-label={name}>
        <form method="dialog" className="stack">
          <p>{children}</p>
          <div className="row">
            <button>Keep it</button>
            <button className="danger" onClick={onConfirm}>
              {name}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
