import { useEffect } from "react";
import { Link, useParams } from "react-router-dom";

import { runPage, useAddress } from "../address";
import { api, isActive, link, queryClient } from "../api/client";
import type { Comparison, RunSummary, ShippedRun } from "../api/schema";
import { Badge } from "../components/Badge";
import { Card } from "../components/Card";
import { Adder, Downloads } from "../components/controls";
import { Grafana } from "../components/Grafana";
import { Page, Tabs } from "../components/Page";
import { Empty, Loaded } from "../components/States";
import { FORMATS } from "../download";
import { Source } from "../figures/Figure";
import { distinct, toggled } from "../lists";
import { numbered, provenance } from "../run/cells";
import { Changes } from "../run/Changes";
import { Costs } from "../run/Costs";
import { Distributions } from "../run/Distributions";
import { useFilters } from "../run/Filters";
import { began, runName } from "../run/names";
import { OverTime } from "../run/OverTime";
import { hasPayers, WhoPays } from "../run/WhoPays";

const EXPORTS = ["html", "csv", "latex", "markdown"] as const;

/** Polls the list while a chosen run goes on, and fetches its figures again after each round. */
function useRuns(chosen: string[]) {
  const own = (all: RunSummary[] = []) => all.filter((run) => chosen.includes(run.id));
  const runs = api.useQuery("get", "/api/runs", undefined, {
    refetchInterval: ({ state }) => own(state.data).some((run) => isActive(run.state)) && 1000,
  });
  const reached = own(runs.data)
    .map((run) => `${run.state} ${run.finishedRounds}`)
    .join();
  useEffect(() => {
    if (!reached) return;
    void queryClient.invalidateQueries({
      predicate: ({ queryKey }) => queryKey[1] !== "/api/runs",
    });
  }, [reached]);
  return runs;
}

export function ComparePage() {
  const [params] = useAddress();
  const run = distinct(params.getAll("run"));
  const baseline = params.get("baseline") ?? undefined;
  const runs = useRuns(run);
  const shipped = api.useQuery("get", "/api/shipped").data ?? [];
  const ready = run.length > 1;
  const comparison = api.useQuery(
    "get",
    "/api/compare",
    { params: { query: { run, baseline } } },
    { enabled: ready, placeholderData: (last) => last },
  );
  const query = [...run.map((id) => ["run", id]), ...(baseline ? [["baseline", baseline]] : [])];
  const exports = EXPORTS.map((format): [string, string] => [
    FORMATS[format],
    link("/api/compare/export", {}, [...query, ["format", format]]),
  ]);
  return (
    <Page
      title="Compare"
      lead="Sets each cell against its counterpart in the first run, and shows what else differs."
      actions={
        ready && (
          <>
            <Downloads name="Export" links={exports} />
            <Grafana view="compare" runs={run} />
          </>
        )
      }
    >
      <Loaded query={runs}>{(all) => <Chooser all={all} shipped={shipped} chosen={run} />}</Loaded>
      {ready ? (
        <Loaded query={comparison}>{(data) => <Views comparison={data} />}</Loaded>
      ) : (
        <Empty title={run.length ? "Add a second run" : "Add two or more runs"}>
          <p>The cells of a single run are compared on its own page.</p>
        </Empty>
      )}
    </Page>
  );
}

interface ChooserProps {
  all: RunSummary[];
  shipped: ShippedRun[];
  chosen: string[];
}

function Chooser({ all, shipped, chosen }: ChooserProps) {
  const [, change] = useAddress();
  const choose = (run: string[]) => change({ run, baseline: null });
  const others = all.filter(
    (run) => run.finishedRounds && run.state !== "damaged" && !chosen.includes(run.id),
  );
  return (
    <Card title="Runs">
      {chosen.length > 0 && (
        <ol className="listing">
          {chosen.map((id, n) => {
            const run = all.find((each) => each.id === id);
            const given = shipped.find((each) => each.id === id);
            return (
              <li key={id}>
                <div>
                  <strong>Run {n + 1}</strong>{" "}
                  <Link to={runPage(id)}>{(run ?? given)?.name ?? id}</Link>{" "}
                  <span className="muted">
                    {run ? began(run, all) : given && `shipped, ${given.shipped.origin}`}
                  </span>{" "}
                  {!given && run?.state !== "done" && <Badge kind={run?.state ?? "missing"} />}
                </div>
                <div>
                  {n > 0 && (
                    <button className="small" onClick={() => choose([id, ...toggled(chosen, id)])}>
                      Make it the baseline
                    </button>
                  )}
                  <button className="small" onClick={() => choose(toggled(chosen, id))}>
                    Remove
                  </button>
                </div>
              </li>
            );
          })}
        </ol>
      )}
      <div className="controls">
        <Adder
          name="Add a run"
          prompt="Choose…"
          options={others.map((run) => [run.id, runName(run, all)])}
          groups={[
            [
              "Shipped with pqdns",
              shipped.filter(({ id }) => !chosen.includes(id)).map(({ id, name }) => [id, name]),
            ],
          ]}
          onAdd={(id) => choose([...chosen, id])}
        />
      </div>
    </Card>
  );
}

function Views({ comparison }: { comparison: Comparison }) {
  const { tab } = useParams();
  const all = comparison.runs.flatMap((run, n) => numbered(run, n + 1));
  const [cells, filters] = useFilters(all);
  const tabs: [string, string][] = [
    ["Changes", "/compare"],
    ["Distributions", "/compare/distributions"],
    ["Costs", "/compare/costs"],
  ];
  if (all.some((cell) => cell.load)) tabs.push(["Over time", "/compare/time"]);
  if (hasPayers(all)) tabs.push(["Who pays", "/compare/who-pays"]);
  const View = { distributions: Distributions, costs: Costs, time: OverTime, "who-pays": WhoPays }[
    tab ?? ""
  ];
  return (
    <Source value={comparison.runs.map((run, n) => `Run ${n + 1}: ${provenance(run)}`)}>
      <Tabs name="Views" tabs={tabs} />
      {filters}
      {cells.length === 0 ? (
        <Empty title="No cell has these values" />
      ) : View ? (
        <View cells={cells} />
      ) : (
        <Changes comparison={comparison} all={all} cells={cells} />
      )}
    </Source>
  );
}
