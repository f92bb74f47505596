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

interface AdderProps {
  name: string;
  /** Shown until one is chosen. */
  prompt: string;
  options?: readonly Option[];
  /** More options, under headings. */
  groups?: readonly (readonly [string, readonly Option[]])[];
  onAdd: (value: string) => void;
}

/** A closed list changes on every arrow key, so choosing from it adds nothing by itself. */
export function Adder({ name, prompt, options = [], groups = [], onAdd }: AdderProps) {
  const id = useId();
  const list = useRef<HTMLSelectElement>(null);
  const [value, setValue] = useState("");
  const add = () => {
    onAdd(value);
    setValue("");
    list.current?.focus();
  };
  return (
    <div className="select">
      <label htmlFor={id}>{name}</label>
      <div className="row">
        <select id={id} ref={list} value={value} onChange={({ target }) => setValue(target.value)}>
          <Options options={[["", prompt], ...options]} />
          {groups.map(([heading, own]) => (
            <optgroup key={heading} label={heading}>
              <Options options={own} />
            </optgroup>
          ))}
        </select>
        <button disabled={!value} onClick={add}>
          Add
        </button>
      </div>
    </div>
  );
}

interface OnceProps {
  name: string;
  primary?: boolean;
  disabled?: boolean;
  /** Whoever gives it shows its error. */
  act: () => Promise<unknown>;
}

/** For what must not happen twice. It can be pressed again only if that failed. */
export function Once({ name, primary, disabled, act }: OnceProps) {
  // Not state, which a second press could come before.
  const pressed = useRef(false);
  const press = ({ detail }: { detail: number }) => {
    // The second half of a double click may land on the page that the first half opened.
    if (pressed.current || detail > 1) return;
    pressed.current = true;
    act().catch(() => (pressed.current = false));
  };
  return (
    <button className={primary ? "primary" : undefined} disabled={disabled} onClick={press}>
      {name}
    </button>
  );
}

/** Stays in view at the foot of a form, however long that is. */
export function StartBar({ children, ...button }: OnceProps & { children?: ReactNode }) {
  return (
    <div className="start" role="region" aria-label="Start">
      <div aria-live="polite">{children}</div>
      <Once primary {...button} />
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

/** A name, and an address or else what fetches it. */
export type Download = [string, string | (() => void)];

export function Downloads({ name, links }: { name: string; links: Download[] }) {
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
        {links.map(([text, target]) =>
          typeof target === "string" ? (
            <a key={text} href={target} download>
              {text}
            </a>
          ) : (
            <button key={text} onClick={target}>
              {text}
            </button>
          ),
        )}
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
