import { Link, useNavigate } from "react-router-dom";

import { comparePage, runPage } from "../address";
import { api, byId, isActive, link } from "../api/client";
import type { Result } from "../api/schema";
import { Confirm, Downloads, Once } from "../components/controls";
import { Grafana } from "../components/Grafana";
import { Failure } from "../components/States";

const archive = (id: string) => link("/api/runs/{id}/archive", { id });

export function RunActions({ run: { id, state, cells } }: { run: Result }) {
  const exported = (format: string, rows = "cells") =>
    link("/api/runs/{id}/export", { id }, { format, rows });
  if (isActive(state)) return <Grafana view="live" runs={[id]} />;
  const own = !id.startsWith("builtin:");
  return (
    <>
      {cells.length > 0 && (
        <>
          <Downloads
            name="Export"
            links={[
              ["Report, as one HTML file", exported("html")],
              ["Its plot as PDF", exported("pdf")],
              ["Its plot as PNG", exported("png")],
              ["Results as CSV", exported("csv")],
              ["Results as LaTeX", exported("latex")],
              ["Results as Markdown", exported("markdown")],
              ["Every query as CSV", exported("csv", "queries")],
              ["The whole run, as an archive", archive(id)],
            ]}
          />
          <Link className="button" to={comparePage([id])}>
            Compare
          </Link>
          {own && <Grafana view="compare" runs={[id]} />}
        </>
      )}
      <Link className="button" to={`/launch/edit?run=${encodeURIComponent(id)}`}>
        Edit a copy
      </Link>
      <Rerun id={id} name="Run again" />
      {own && <Delete id={id} />}
    </>
  );
}

export function DamagedActions({ id }: { id: string }) {
  return (
    <>
      <a className="button" href={archive(id)} download>
        Download what is left
      </a>
      <Delete id={id} />
    </>
  );
}

export function Rerun({ id, name, capture }: { id: string; name: string; capture?: boolean }) {
  const navigate = useNavigate();
  const rerun = api.useMutation("post", "/api/runs/{id}/rerun", {
    onSuccess: (next) => navigate(runPage(next.id)),
  });
  const start = () => rerun.mutateAsync({ params: { path: { id }, query: { capture } } });
  return (
    <>
      <Once key={id} name={name} act={start} />
      <Failure error={rerun.error} />
    </>
  );
}

function Delete({ id }: { id: string }) {
  const navigate = useNavigate();
  const remove = api.useMutation("delete", "/api/runs/{id}", {
    onSuccess: () => navigate("/runs", { replace: true }),
  });
  return (
    <>
      <Confirm name="Delete" onConfirm={() => remove.mutate(byId(id))}>
        Delete the run {id}, with all its measurements? This cannot be undone.
      </Confirm>
      <Failure error={remove.error} />
    </>
  );
}
