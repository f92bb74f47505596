import { useState } from "react";
import { useParams } from "react-router-dom";

import { useAddress } from "../address";
import { api, byId } from "../api/client";
import type { StudyKind } from "../api/schema";
import { StartBar } from "../components/controls";
import { Page } from "../components/Page";
import { Empty, Failure, Loaded } from "../components/States";
import { keysOf, useChoices, type Key } from "../launch/choices";
import { Draft } from "../launch/draft";
import { Field } from "../launch/fields";
import { doubtsIn, problemsAt } from "../launch/problems";
import { asTyped } from "../launch/typing";
import { useLaunch, withOption } from "../studies/options";

/** It starts from the options of the URL's `study`, if it has one. */
export function NewStudyPage() {
  const { kind: name } = useParams();
  const kinds = api.useQuery("get", "/api/study-kinds");
  const kind = kinds.data?.find((each) => each.name === name);
  const copied = useAddress()[0].get("study");
  const earlier = api.useQuery("get", "/api/studies/{id}", byId(copied ?? ""), {
    enabled: !!copied,
  });
  const form = (options: object) =>
    kind ? (
      <Form key={`${kind.name} ${copied}`} kind={kind} options={options} />
    ) : (
      <Empty title="No study has that name" />
    );
  return (
    <Page
      title={kind?.title ?? "New study"}
      parent={["Studies", "/studies"]}
      lead={kind?.description}
    >
      <Loaded query={kinds}>
        {() =>
          copied ? <Loaded query={earlier}>{({ options }) => form(options)}</Loaded> : form({})
        }
      </Loaded>
    </Page>
  );
}

function Form({ kind, options }: { kind: StudyKind; options: object }) {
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
  const change = (key: Key, value: unknown) => {
    launch.reset();
    setDraft((last) => withOption(last, key.path, value));
  };
  if (kind.unavailable) {
    return <p className="notice warn">This service cannot run it: {kind.unavailable}.</p>;
  }
  return (
    <div className="stack">
      <div className="card fields">
        {keys.map((key) => (
          <Field
            key={key.name}
            of={key}
            input={kind.inputs[key.name]}
            origin={asTyped(draft.get(["origin"]))}
            value={draft.get(key.path)}
            problems={problemsAt(problems, key.name)}
            onChange={(value) => change(key, value)}
          />
        ))}
      </div>
      <StartBar
        name="Start the study"
        disabled={doubts.length > 0}
        act={() => launch.start(kind.name, draft.value ?? {})}
      >
        <Failure error={launch.error ?? doubts[0]?.message} />
      </StartBar>
    </div>
  );
}
