/** What every study's form is made of. */

import { useState } from "react";

import type { StudyKind } from "../api/schema";
import { StartBar } from "../components/controls";
import { Failure } from "../components/States";
import { keysOf, useChoices, type Key } from "../launch/choices";
import { Draft } from "../launch/draft";
import { Field } from "../launch/fields";
import { doubtsIn, placeOf, problemsAt } from "../launch/problems";
import { asTyped } from "../launch/typing";
import { useLaunch, withOption } from "./options";

export interface FormProps {
  kind: StudyKind;
  /** To start from. */
  options: object;
}

export function useStudyForm({ kind, options }: FormProps, action: string) {
  const [draft, setDraft] = useState(() => new Draft(JSON.stringify(options)));
  const launch = useLaunch();
  const algorithms = useChoices().data?.algorithms.map(({ name }) => name);
  const rare = (key: Key) => Number(key.path[0] === "modelled");
  const keys = keysOf(kind.jsonSchema, kind.defaults)
    .map((key) =>
      key.name === "algorithm" && algorithms
        ? { ...key, choices: ["all", ...algorithms, "modelled"] }
        : key,
    )
    .toSorted((a, b) => rare(a) - rare(b));
  const doubts = doubtsIn(draft, keys);
  const problems = [...doubts, ...launch.problems];
  const field = (key: Key) => (
    <Field
      key={key.name}
      of={key}
      input={kind.inputs[key.name]}
      origin={key.label ? undefined : asTyped(draft.get(["origin"]))}
      value={draft.get(key.path)}
      problems={problemsAt(problems, key.name)}
      onChange={(value) => {
        launch.reset();
        setDraft((last) => withOption(last, key.path, value));
      }}
    />
  );
  const [doubt] = doubts;
  const bar = (about?: string) => (
    <StartBar
      name={action}
      disabled={!!doubt}
      act={() => launch.start(kind.name, draft.value ?? {})}
    >
      <Failure error={launch.error ?? (doubt && `${placeOf(doubt)}: ${doubt.message}`)} />
      {!launch.error && !doubt && about}
    </StartBar>
  );
  const inUse = (key: Key) =>
    draft.get(key.path) != null || problemsAt(problems, key.name).length > 0;
  return { draft, keys, field, inUse, bar };
}

export function StudyForm(props: FormProps) {
  const { keys, field, bar } = useStudyForm(props, "Start the study");
  return (
    <div className="stack">
      <div className="card fields">{keys.map(field)}</div>
      {bar()}
    </div>
  );
}

export function Unavailable({ kind }: { kind: StudyKind }) {
  return <p className="notice warn">This service cannot run it: {kind.unavailable}.</p>;
}
