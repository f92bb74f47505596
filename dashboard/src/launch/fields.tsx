import { useId, useState, type ReactNode } from "react";

import { Options } from "../components/controls";
import { label } from "../format";
import { distinct, toggled } from "../lists";
import { marked } from "../run/cells";
import { useAbout, useModelled, type Key } from "./choices";
import { InputChooser, RunChooser } from "./InputChooser";
import { fold, isMapping } from "./paths";
import { asTyped, listed, typed, typedList } from "./typing";

/** What ties a control to its label, hint and problems. */
export interface Wiring {
  id: string;
  "aria-invalid": boolean;
  "aria-describedby": string;
}

interface FrameProps {
  name: string;
  hint: string;
  problems: string[];
  remark?: string;
  wide?: boolean;
  children: (wiring: Wiring) => ReactNode;
}

export function Labelled({ name, hint, problems, remark, wide, children }: FrameProps) {
  const id = useId();
  return (
    <div className={wide ? "field wide" : "field"}>
      <label htmlFor={id}>{name}</label>
      {children({ id, "aria-invalid": problems.length > 0, "aria-describedby": `${id}-about` })}
      <About id={`${id}-about`} hint={hint} problems={problems} remark={remark} />
    </div>
  );
}

function About({
  id,
  hint,
  problems,
  remark,
}: { id: string } & Omit<FrameProps, "name" | "children">) {
  return (
    <small id={id} className={problems.length ? "problem" : undefined}>
      {remark && !problems.length && <strong>{remark} </strong>}
      {problems.length ? problems.join("; ") : hint}
    </small>
  );
}

interface TextProps extends Wiring {
  value: string;
  placeholder?: string;
  onChange: (text: string) => void;
}

/** Keeps what is being typed, which may not yet be how its value is written: `1.` or `a, `. */
export function Text({ value, onChange, ...rest }: TextProps) {
  const [typing, setTyping] = useState<string>();
  return (
    <input
      {...rest}
      spellCheck={false}
      value={typing ?? value}
      onBlur={() => setTyping(undefined)}
      onChange={({ target }) => {
        setTyping(target.value);
        onChange(target.value);
      }}
    />
  );
}

interface ChipsProps extends Omit<FrameProps, "children"> {
  choices: string[];
  chosen: string[];
  onChange: (chosen: string[]) => void;
}

export function Chips({ name, hint, problems, remark, choices, chosen, onChange }: ChipsProps) {
  const id = useId();
  const modelled = useModelled();
  const about = useAbout();
  return (
    <fieldset className="field wide" aria-describedby={id}>
      <legend>{name}</legend>
      <div className="chips">
        {distinct([...choices, ...chosen]).map((choice) => (
          <label key={choice} title={about(choice)}>
            <input
              type="checkbox"
              checked={chosen.includes(choice)}
              onChange={() => onChange(toggled(chosen, choice))}
            />
            {marked(choice, modelled)}
          </label>
        ))}
      </div>
      <About id={id} hint={hint} problems={problems} remark={remark} />
    </fieldset>
  );
}

/** The choice that a value spells, or else the value as it is written. */
export const spelt = (value: unknown, choices: string[]) =>
  choices.find((choice) => fold(choice) === fold(label(value))) ?? label(value);

interface FieldProps {
  of: Key;
  /** What it names, if that is stored: `zone`, `traffic`, `paths` or `run`. */
  input?: string;
  /** For a zone that is uploaded here. */
  origin?: string;
  value: unknown;
  problems: string[];
  /** What the rest of the scenario makes of it. */
  remark?: string;
  /** `undefined` goes back to the default. */
  onChange: (value: unknown) => void;
}

export function Field({ of: key, input, origin, value, problems, remark, onChange }: FieldProps) {
  const modelled = useModelled();
  const { name, choices, several, textual } = key;
  const frame = { name: key.label ?? name, hint: key.description, problems, remark };
  const text = asTyped(value);
  const fallback = asTyped(key.default);
  const read = several ? (textual ? listed : typedList) : textual ? String : typed;
  const set = (next: string) => onChange(next.trim() ? read(next) : undefined);
  if (choices && several) {
    const given = value ?? key.default;
    const items = typeof given === "string" ? listed(given) : [given ?? []].flat();
    // An empty list is not the same as no list, which may stand for every choice.
    const none = Array.isArray(value) && !value.length ? ["none"] : [];
    const change = (ticked: string[]) => {
      const own = ticked.filter((choice) => choices.includes(choice));
      onChange(own.length ? own : undefined);
    };
    const chosen = [...none, ...items.map((each) => spelt(each, choices))];
    return <Chips {...frame} choices={choices} chosen={chosen} onChange={change} />;
  }

  const control = (wiring: Wiring) => {
    const named = { ...wiring, value: text, onChange: set };
    if (key.isSwitch) {
      const turn = (on: boolean) => onChange(on ? {} : undefined);
      return (
        <input
          {...wiring}
          type="checkbox"
          checked={isMapping(value)}
          onChange={({ target }) => turn(target.checked)}
        />
      );
    }
    if (input === "run") return <RunChooser {...named} />;
    if (input === "zone" || input === "traffic" || input === "paths")
      return (
        <InputChooser
          {...named}
          kind={input}
          origin={origin}
          samples={choices}
          fallback={fallback}
        />
      );
    if (!choices) return <Text {...wiring} value={text} placeholder={fallback} onChange={set} />;
    const shown = text && spelt(text, choices);
    const options = distinct([...choices, shown]).filter(Boolean);
    return (
      <select {...wiring} value={shown} onChange={({ target }) => set(target.value)}>
        {!key.required && (
          <option value="">{fallback ? `${fallback} (default)` : "(default)"}</option>
        )}
        <Options options={options.map((choice) => [choice, marked(choice, modelled)])} />
      </select>
    );
  };
  return (
    <Labelled {...frame} wide={!!input || name === "description"}>
      {control}
    </Labelled>
  );
}
