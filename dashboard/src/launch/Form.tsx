import { useState } from "react";

import type { Choices, FieldProblem, Verdict } from "../api/schema";
import { Card } from "../components/Card";
import { distinct } from "../lists";
import { keysOf, type Key } from "./choices";
import type { Draft } from "./draft";
import { Field, Labelled } from "./fields";
import { axesOf, Matrix, settingAxis } from "./Matrix";
import { fold } from "./paths";
import { doubtsIn, isAbout, problemsAt } from "./problems";
import { Section } from "./Section";
import { matches, sectionsOf } from "./sections";
import { asTyped } from "./typing";

/** The chart's and the operator's keys, paths on the server, and what only YAML can say well. */
const LEFT_TO_YAML =
  /^(matrix|exclude|include|published|global|kubernetes|plugin)\b|\.program$|\.custom\b/;
const INPUTS: Partial<Record<string, string>> = {
  file: "zone",
  traffic: "traffic",
  profile: "paths",
};
const BASICS = ["name", "description", "rounds", "seed", "capture"];

export const formKeys = (choices: Choices) =>
  keysOf(choices.jsonSchema, choices.defaults).filter((key) => !LEFT_TO_YAML.test(key.name));

/** In its fields and on its axes. */
export function formDoubts(draft: Draft, keys: Key[]): FieldProblem[] {
  const axes = Object.keys(axesOf(draft)).map((axis) => ({
    path: ["matrix", axis],
    textual: keys.some((key) => key.textual && fold(key.name) === fold(axis)),
  }));
  return doubtsIn(draft, [...keys, ...axes]);
}

interface Props {
  draft: Draft;
  keys: Key[];
  problems: FieldProblem[];
  verdict: Verdict | undefined;
  onChange: (draft: Draft) => void;
}

export function Form({ draft, keys, problems, verdict, onChange }: Props) {
  const settings = keys.filter((key) => !BASICS.includes(key.name));
  const varied = Object.keys(axesOf(draft)).map(fold);
  const [search, setSearch] = useState("");
  const isWrong = (key: Key) => problems.some((problem) => isAbout(problem, key.name));
  const sections = sectionsOf(settings.filter((key) => !varied.includes(fold(key.name))));
  const wanted = (key: Key) =>
    isWrong(key) || (search.trim() ? matches(key, search) : draft.get(key.path) != null);
  const field = (key: Key) => {
    const { name, path } = key;
    const axis = settingAxis(draft, path);
    if (axis?.all) {
      const shown = asTyped(distinct(axis.values));
      return (
        <Labelled key={name} name={name} hint={`The axis ${axis.axis} sets it.`} problems={[]}>
          {(wiring) => <input {...wiring} disabled value={shown} />}
        </Labelled>
      );
    }
    const remark = verdict?.unused.some((unused) => `${name}.`.startsWith(`${unused}.`))
      ? "The run is the same without it."
      : axis && `The axis ${axis.axis} sets its own for ${axis.names.join(", ")}.`;
    return (
      <Field
        key={name}
        of={{ ...key, default: verdict?.implied[name] ?? key.default }}
        input={INPUTS[path.at(-1) ?? ""]}
        origin={asTyped(draft.get([...path.slice(0, -1), "origin"]))}
        value={draft.get(path)}
        problems={problemsAt(problems, name)}
        remark={remark}
        onChange={(value) => onChange(draft.with(path, value))}
      />
    );
  };
  return (
    <fieldset className="stack" disabled={!draft.editable} aria-label="Form">
      {!draft.editable && <p className="notice warn">Mend the YAML to use the form again.</p>}
      <Card title="The question">
        <div className="fields">
          {BASICS.flatMap((name) => keys.filter((key) => key.name === name)).map(field)}
        </div>
      </Card>
      <Matrix draft={draft} keys={settings} problems={problems} onChange={onChange} />
      <Card title="Settings">
        <label className="select">
          Find a setting
          <input
            type="search"
            placeholder="such as loss, unbound or nsec3"
            value={search}
            onChange={({ target }) => setSearch(target.value)}
          />
        </label>
        {search.trim() && !sections.some(([, own]) => own.some(wanted)) && (
          <p className="muted">No setting matches, or it is an axis.</p>
        )}
        {sections.map(([title, own]) => (
          <Section
            key={`${title} ${search}`}
            title={title}
            keys={own}
            wanted={own.filter(wanted)}
            searching={!!search.trim()}
            field={field}
          />
        ))}
      </Card>
    </fieldset>
  );
}
