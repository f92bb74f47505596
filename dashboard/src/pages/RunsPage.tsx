import { Link, useNavigate } from "react-router-dom";

import { comparePage, runPage, useAddress } from "../address";
import { api, asBody, isActive } from "../api/client";
import type { RunSummary } from "../api/schema";
import { Badge } from "../components/Badge";
import { FileButton } from "../components/controls";
import { Page } from "../components/Page";
import { PAGE, Pager, useOffset } from "../components/Pager";
import { Search } from "../components/Search";
import { Empty, Failure, Loaded } from "../components/States";
import { count } from "../format";
import { toggled } from "../lists";
import { began } from "../run/names";

export function RunsPage() {
  const navigate = useNavigate();
  const runs = api.useQuery("get", "/api/runs", undefined, {
    refetchInterval: ({ state }) =>
      state.data?.some((run) => isActive(run.state)) ? 1500 : 10_000,
  });
  const adopt = api.useMutation("post", "/api/archives", {
    onSuccess: ({ id }) => navigate(runPage(id)),
  });
  return (
    <Page
      title="Runs"
      lead="What happens to DNS resolution when zones are signed with post-quantum algorithms?"
      actions={
        <>
          <FileButton
            name="Import an archive"
            busy={adopt.isPending}
            onFile={(file) => adopt.mutate(asBody(file))}
          />
          <Link className="button primary" to="/launch">
            New run
          </Link>
        </>
      }
    >
      <Failure error={adopt.error} />
      <Loaded query={runs}>
        {(all) =>
          all.length ? (
            <RunList runs={all} />
          ) : (
            <Empty title="No runs yet">
              <p>The demo sets two post-quantum algorithms against ECDSA, in under a minute.</p>
              <Link className="button" to="/launch/edit?scenario=demo">
                Open the demo
              </Link>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function RunList({ runs }: { runs: RunSummary[] }) {
  const [params, change] = useAddress();
  const offset = useOffset();
  const chosen = params.getAll("run");
  const search = (params.get("search") ?? "").trim().toLowerCase();
  const found = runs.filter((run) =>
    [run.id, run.name, run.description, run.state].join(" ").toLowerCase().includes(search),
  );
  return (
    <div className="card">
      <div className="controls">
        <Search name="Search" />
        {chosen.length > 1 ? (
          <Link className="button" to={comparePage(chosen)}>
            Compare {chosen.length} runs
          </Link>
        ) : (
          <p className="muted">Tick two or more runs to compare them.</p>
        )}
      </div>
      {found.length === 0 && <p className="muted">No run matches.</p>}
      <ul className="listing" aria-label="Runs">
        {found.slice(offset, offset + PAGE).map((run) => (
          <li key={run.id}>
            <input
              type="checkbox"
              aria-label={`Compare ${run.id}`}
              disabled={run.state === "damaged" || !run.finishedRounds}
              checked={chosen.includes(run.id)}
              onChange={() => change({ run: toggled(chosen, run.id) })}
            />
            <RunLine run={run} time={began(run, runs)} />
          </li>
        ))}
      </ul>
      <Pager total={found.length} />
    </div>
  );
}

function RunLine({ run, time }: { run: RunSummary; time: string }) {
  const unsound = Object.entries(run.statuses).filter(([status]) => status !== "ok");
  return (
    <>
      <div>
        <Link to={runPage(run.id)}>{run.name}</Link>
        <p className="muted">{run.reason ?? run.description}</p>
      </div>
      <div>
        <div className="row">
          {unsound.map(([status, cells]) => (
            <Badge key={status} kind={status} text={`${cells} ${status}`} />
          ))}
          <Badge kind={run.state} />
        </div>
        {run.state === "running" && (
          <progress aria-label="Progress" value={run.finishedRounds} max={run.cells * run.rounds} />
        )}
        <p className="muted">
          {run.cells > 0 && `${count(run.cells, "cell")} · `}
          {time}
        </p>
      </div>
    </>
  );
}
