import { useEffect, type ReactNode } from "react";
import { useParams } from "react-router-dom";

import { runPage } from "../address";
import { api, byId, isActive, queryClient, refusedWith } from "../api/client";
import type { Progress, Result } from "../api/schema";
import { Badge } from "../components/Badge";
import { Page, Tabs } from "../components/Page";
import { Empty, Loaded } from "../components/States";
import { Source } from "../figures/Figure";
import { count, when } from "../format";
import { sum } from "../lists";
import { DamagedActions, RunActions } from "../run/Actions";
import { cellsOf, provenance, type Cell } from "../run/cells";
import { Costs } from "../run/Costs";
import { Distributions } from "../run/Distributions";
import { Files } from "../run/Files";
import { useFilters } from "../run/Filters";
import { Overview } from "../run/Overview";
import { OverTime } from "../run/OverTime";
import { Plots } from "../run/Plots";
import { RunProgress } from "../run/RunProgress";
import { Setup } from "../run/Setup";
import { ShippedNotice } from "../run/Shipped";
import { Sweeps } from "../run/Sweeps";
import { hasPayers, WhoPays } from "../run/WhoPays";
import { NotFound } from "./Shell";

/** Polls what is cheap, and fetches the figures again only when a round has finished. */
function useProgress(id: string): Progress | undefined {
  const { data } = api.useQuery("get", "/api/runs/{id}/progress", byId(id), {
    refetchInterval: ({ state }) => isActive(state.data?.state) && 700,
  });
  const reached = data && `${data.state} ${sum(data.cells.map((cell) => cell.finishedRounds))}`;
  useEffect(() => {
    if (!reached) return;
    void queryClient.invalidateQueries({
      predicate: ({ queryKey }) =>
        queryKey[1] !== "/api/runs/{id}/progress" && JSON.stringify(queryKey).includes(id),
    });
  }, [id, reached]);
  return data;
}

export function RunPage() {
  const { id = "" } = useParams();
  const query = api.useQuery("get", "/api/runs/{id}", byId(id));
  const progress = useProgress(id);
  const damaged = refusedWith(query.error, 409);
  const run = query.data;
  return (
    <Page
      title={run?.name ?? id}
      parent={["Runs", "/runs"]}
      badges={damaged ? <Badge kind="damaged" /> : run && <Badge kind={run.state} />}
      lead={run && [run.description, when(run.created)].filter(Boolean).join(" · ")}
      actions={damaged ? <DamagedActions id={id} /> : run && <RunActions run={run} />}
    >
      <Loaded query={query}>
        {(result) => (
          <Source value={[provenance(result)]}>
            {progress && isActive(progress.state) && <RunProgress progress={progress} />}
            <ShippedNotice run={result} />
            <Views result={result} />
          </Source>
        )}
      </Loaded>
      {damaged && <Files id={id} />}
    </Page>
  );
}

function Views({ result }: { result: Result }) {
  const { tab = "" } = useParams();
  const all = cellsOf(result);
  const [cells, filters] = useFilters(all);
  const sweeps = api.useQuery("get", "/api/runs/{id}/sweeps", byId(result.id));
  const swept = !!sweeps.data?.length;
  const views: [string, string, boolean, (cells: Cell[]) => ReactNode][] = [
    ["", "Overview", true, (own) => <Overview all={all} cells={own} rounds={result.rounds} />],
    ["distributions", "Distributions", true, (own) => <Distributions cells={own} />],
    ["sweeps", "Sweeps", swept, (own) => <Sweeps query={sweeps} cells={own} />],
    ["time", "Over time", all.some((cell) => cell.load), (own) => <OverTime cells={own} />],
    ["who-pays", "Who pays", hasPayers(all), (own) => <WhoPays cells={own} />],
    ["costs", "Costs", true, (own) => <Costs cells={own} />],
    [
      "figures",
      "Figures",
      true,
      (own) => <Plots id={result.id} all={all} cells={own} swept={swept} />,
    ],
  ];
  const view = views.find(([path]) => path === tab)?.[3];
  if (!view && tab !== "setup") return <NotFound />;
  const base = runPage(result.id);
  const tabs = views
    .filter(([path, , offered]) => offered || path === tab)
    .map(([path, name]): [string, string] => [name, path ? `${base}/${path}` : base]);
  const ended = !isActive(result.state);
  return (
    <>
      {ended && result.state !== "done" && (
        <p className="notice warn">
          This run {result.state === "failed" ? "failed" : "was cancelled"}
          {result.reason && `: ${result.reason}`}.
          {result.unfinished.length > 0 &&
            ` There is no result for ${count(result.unfinished.length, "cell")}.`}
        </p>
      )}
      <Tabs name="Views" tabs={[...tabs, ["Set-up and files", `${base}/setup`]]} />
      {view && filters}
      {!view ? (
        <Setup id={result.id} />
      ) : cells.length ? (
        view(cells)
      ) : (
        <Empty title={all.length ? "No cell has these values" : "No cell has finished"}>
          {!ended && <p>Results appear here as each round ends.</p>}
        </Empty>
      )}
      <p className="notes">{provenance(result)}</p>
    </>
  );
}
