import { useState } from "react";
import { useNavigate, useParams } from "react-router-dom";

import { api, Refused } from "../api/client";
import type { StudyKind } from "../api/schema";
import { Page } from "../components/Page";
import { Empty, Failure, Loaded } from "../components/States";
import { keysOf, useChoices, type Key } from "../launch/choices";
import { Draft } from "../launch/draft";
import { Field } from "../launch/fields";
import { doubtsIn, problemsAt } from "../launch/problems";
import { withOption } from "../studies/options";

export function NewStudyPage() {
  const { kind: name } = useParams();
  const kinds = api.useQuery("get", "/api/study-kinds");
  const kind = kinds.data?.find((each) => each.name === name);
  return (
    <Page
      title={kind?.title ?? "New study"}
      parent={["Studies", "/studies"]}
      lead={kind?.description}
    >
      <Loaded query={kinds}>
        {() => (kind ? <Form key={name} kind={kind} /> : <Empty title="No study has that name" />)}
      </Loaded>
    </Page>
  );
}

function Form({ kind }: { kind: StudyKind }) {
  const navigate = useNavigate();
  const [draft, setDraft] = useState(new Draft("{}"));
  const launch = api.useMutation("post", "/api/study-kinds/{kind}", {
    onSuccess: ({ id }) => navigate(`/studies/${id}`),
  });
  const error: unknown = launch.error;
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
  const problems = [...doubts, ...(error instanceof Refused ? error.problems : [])];
  const start = () =>
    launch.mutate({ params: { path: { kind: kind.name } }, body: draft.value ?? {} });
  const change = (key: Key, value: unknown) => {
    launch.reset();
    setDraft((last) => withOption(last, key.path, value));
  };
  if (kind.unavailable) {
    return <p className="notice warn">This service cannot run it: {kind.unavailable}.</p>;
  }
  return (
    <div className="card">
      <div className="fields">
        {keys.map((key) => (
          <Field
            key={key.name}
            of={key}
            input={kind.inputs[key.name]}
            origin={draft.get(["origin"])}
            value={draft.get(key.path)}
            problems={problemsAt(problems, key.name)}
            onChange={(value) => change(key, value)}
          />
        ))}
      </div>
      <Failure error={error} />
      <div className="row">
        <button
          className="primary"
          disabled={launch.isPending || doubts.length > 0}
          onClick={start}
        >
          Start the study
        </button>
      </div>
    </div>
  );
}
