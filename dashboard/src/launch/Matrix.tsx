import { useState } from "react";

import type { FieldProblem } from "../api/schema";
import { Card } from "../components/Card";
import { Adder } from "../components/controls";
import { count, label } from "../format";
import { distinct } from "../lists";
import type { Key } from "./choices";
import type { Draft } from "./draft";
import { Chips, Labelled, spelt, Text } from "./fields";
import { fold, isMapping, lookUp, type Path } from "./paths";
import { problemsAt } from "./problems";
import { sectionsOf } from "./sections";
import { asTyped, typed, typedList } from "./typing";

/** What people most often compare. Any other key is in the list. */
const USUAL = {
  algorithm: "Algorithms",
  transport: "Transports",
  "resolver.software": "Resolvers",
  "zones.software": "Servers",
  "network.profile": "Paths",
  "network.loss": "Loss",
  "resolver.policy": "Policies",
  adversary: "Adversaries",
  "zones.sld.changes": "Zone changes",
  "mtl.sigtag": "Ladders with SigTag",
  "costly.kind": "Costly zones",
};

export function axesOf(draft: Draft): Record<string, unknown> {
  const matrix = draft.get(["matrix"]);
  return isMapping(matrix) ? matrix : {};
}

/** The axis that sets a key, and which of its values do. With `all`, the key's own is never used. */
export function settingAxis(draft: Draft, path: Path) {
  for (const [axis, values] of Object.entries(axesOf(draft))) {
    const choices: [string, unknown][] = isMapping(values)
      ? Object.entries(values)
      : [values].flat().map((value) => [label(value), { [axis]: value }]);
    const setting = choices.filter(([, sets]) => lookUp(sets, path) !== undefined);
    if (!setting.length) continue;
    return {
      axis,
      names: setting.map(([name]) => name),
      values: setting.map(([, sets]) => lookUp(sets, path)),
      all: setting.length === choices.length,
    };
  }
  return undefined;
}

interface Props {
  draft: Draft;
  keys: Key[];
  problems: FieldProblem[];
  onChange: (draft: Draft) => void;
}

export function Matrix({ draft, keys, problems, onChange }: Props) {
  const axes = Object.entries(axesOf(draft));
  const keyOf = (axis: string) => keys.find((key) => fold(key.name) === fold(axis));
  const free = keys.filter(
    (key) =>
      !key.isSwitch && !settingAxis(draft, key.path) && !axes.some(([axis]) => keyOf(axis) === key),
  );
  const set = (axis: string, values: unknown) => onChange(draft.with(["matrix", axis], values));
  const entries = (key: string) => [draft.get([key]) ?? []].flat().length;
  const add = (axis: string) => {
    const key = keyOf(axis);
    const now = key && (draft.get(key.path) ?? key.default);
    set(axis, now == null ? [] : [key?.several && key.choices ? label(now) : now]);
  };
  return (
    <Card title="What to compare">
      <p className="muted">
        Each combination of these values is a cell, with its own servers.
        {entries("exclude") > 0 && " The YAML's exclude leaves some of them out."}
        {entries("include") > 0 && ` The YAML's include adds ${count(entries("include"), "cell")}.`}
      </p>
      {axes.map(([axis, values]) => (
        <div className="axis" key={axis}>
          <Axis
            name={axis}
            of={keyOf(axis)}
            values={values}
            problems={problemsAt(problems, `matrix.${axis}`)}
            onChange={(next) => set(axis, next)}
          />
          <button
            className="small"
            aria-label={`Remove the axis ${axis}`}
            onClick={() => set(axis, undefined)}
          >
            Remove
          </button>
        </div>
      ))}
      <div className="row" role="group" aria-label="Usual axes">
        {Object.entries(USUAL)
          .filter(([name]) => free.some((key) => key.name === name))
          .map(([name, text]) => (
            <button key={name} className="small" onClick={() => add(name)}>
              + {text}
            </button>
          ))}
      </div>
      <div className="controls">
        <Adder
          name="Add an axis"
          prompt="Choose a key…"
          groups={sectionsOf(free).map(([title, own]) => [title, own.map((key) => key.name)])}
          onAdd={add}
        />
      </div>
    </Card>
  );
}

interface AxisProps {
  name: string;
  of: Key | undefined;
  values: unknown;
  problems: string[];
  onChange: (values: unknown) => void;
}

function Axis({ name, of: key, values, problems, onChange }: AxisProps) {
  // So that a bundle that is unticked can be ticked again.
  const [first] = useState(isMapping(values) ? values : {});
  const frame = { name, hint: key?.description ?? "", problems };
  if (isMapping(values)) {
    const bundles = { ...first, ...values };
    return (
      <Chips
        {...frame}
        hint="Named bundles of keys, which the YAML defines."
        choices={Object.keys(bundles)}
        chosen={Object.keys(values)}
        onChange={(chosen) => onChange(Object.fromEntries(chosen.map((n) => [n, bundles[n]])))}
      />
    );
  }
  const list: unknown[] = [values ?? []].flat();
  if (key?.choices && !list.some(Array.isArray)) {
    const choices = distinct(key.several ? ["none", ...key.choices] : key.choices);
    const written = new Map(list.map((value) => [spelt(value, choices), value]));
    const valueOf = (choice: string) => (written.has(choice) ? written.get(choice) : typed(choice));
    return (
      <Chips
        {...frame}
        choices={choices}
        chosen={[...written.keys()]}
        onChange={(chosen) => onChange(chosen.map(valueOf))}
      />
    );
  }
  return (
    <Labelled {...frame} hint={`Values with a comma and a space between. ${frame.hint}`}>
      {(wiring) => (
        <Text {...wiring} value={asTyped(list)} onChange={(text) => onChange(typedList(text))} />
      )}
    </Labelled>
  );
}
