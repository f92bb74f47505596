import { useEffect, useMemo, useState } from "react";
import { useNavigate } from "react-router-dom";

import { runPage } from "../address";
import { api } from "../api/client";
import type { Choices, FieldProblem, Scenario, Verdict } from "../api/schema";
import { Card } from "../components/Card";
import { Copy, StartBar } from "../components/controls";
import { Facts } from "../components/Page";
import { Failure } from "../components/States";
import { count, duration, MISSING, whole } from "../format";
import { Draft } from "./draft";
import { Form, formDoubts, formKeys } from "./Form";
import { placeOf } from "./problems";

function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), 300);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

export function Editor({ start, choices }: { start: string; choices: Choices }) {
  const navigate = useNavigate();
  const [draft, setDraft] = useState(() => new Draft(start));
  const { text } = draft;
  const keys = useMemo(() => formKeys(choices), [choices]);
  const yaml = useSettled(text);
  const check = api.useQuery(
    "post",
    "/api/scenarios/check",
    { body: { yaml } },
    { placeholderData: (last) => last },
  );
  const launch = api.useMutation("post", "/api/runs", {
    onSuccess: ({ id }) => navigate(runPage(id)),
  });
  useEffect(() => {
    // In the fragment, which has no length limit and is not sent to the service.
    const hash = new URLSearchParams({ yaml }).toString();
    if (yaml !== start || location.hash) history.replaceState(history.state, "", `#${hash}`);
  }, [yaml, start]);
  const verdict = check.data;
  const current = yaml === text && !check.isPlaceholderData;
  const doubts = formDoubts(draft, keys);
  const problems = doubts.length ? doubts : (verdict?.problems ?? []);
  const ready = current && verdict?.commands && !problems.length;
  const scenario = ready ? (verdict.scenario as Scenario) : undefined;
  const [problem] = problems;
  return (
    <div className="stack">
      <div className="split">
        <Form draft={draft} keys={keys} problems={problems} verdict={verdict} onChange={setDraft} />
        <div className="stack beside">
          <Card title="Before it starts">
            <Failure error={check.error} retry={() => check.refetch()} />
            {verdict && <Forecast verdict={{ ...verdict, problems }} />}
          </Card>
          <Card title="YAML">
            <textarea
              aria-label="Scenario as YAML"
              aria-invalid={problems.length > 0}
              spellCheck={false}
              rows={Math.min(22, text.split("\n").length + 2)}
              value={text}
              onChange={({ target }) => setDraft(new Draft(target.value))}
            />
            {verdict?.commands && !problems.length && (
              <>
                <details>
                  <summary>As a CLI command</summary>
                  <Copy name="CLI command" text={verdict.commands.cli} />
                </details>
                <details>
                  <summary>As a Helm command</summary>
                  <Copy name="Helm command" text={verdict.commands.helm} />
                </details>
              </>
            )}
          </Card>
        </div>
      </div>
      <StartBar
        name="Start the run"
        disabled={!scenario}
        act={async () => scenario && launch.mutateAsync({ body: scenario })}
      >
        <Failure error={launch.error} />
        {problem ? (
          <p className="problem">
            {inWords(problem)}{" "}
            <button className="small" onClick={showProblem}>
              Show me
            </button>
          </p>
        ) : (
          verdict?.expectedSeconds != null &&
          `${count(verdict.cells.length, "cell")}, about ${duration(verdict.expectedSeconds)}`
        )}
      </StartBar>
    </div>
  );
}

const inWords = (problem: FieldProblem) =>
  [problem.line && `Line ${problem.line}`, placeOf(problem), problem.message]
    .filter(Boolean)
    .join(": ");

/** Its field, or else the YAML, which comes after them all. */
const showProblem = () =>
  document
    .querySelector<HTMLElement>("[aria-invalid=true]:enabled, fieldset:has(> .problem) input")
    ?.focus();

function Forecast({ verdict }: { verdict: Verdict }) {
  const { problems, warnings, cells, rounds, expectedSeconds: seconds, signingSeconds } = verdict;
  if (problems.length) {
    return problems.map((problem, n) => (
      <p key={n} className="notice bad">
        {inWords(problem)}
      </p>
    ));
  }
  return (
    <>
      <Facts
        facts={[
          ["Cells", whole(cells.length)],
          ["Rounds", whole(rounds)],
          ["Expected time", seconds == null ? MISSING : `about ${duration(seconds)}`],
        ]}
      />
      <p className="notes">
        {!!signingSeconds &&
          `Signing adds about ${duration(signingSeconds)}, unless an earlier run has cached these zones. `}
        Queries that time out add to it.
      </p>
      {verdict.unused.length > 0 && (
        <p className="notice warn">The run is the same without {verdict.unused.join(", ")}.</p>
      )}
      {warnings.map((warning) => (
        <p key={warning} className="notice warn">
          {warning}
        </p>
      ))}
    </>
  );
}
