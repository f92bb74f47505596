import { useMutation } from "@tanstack/react-query";
import { Link, useNavigate, useParams } from "react-router-dom";

import { studyPage } from "../address";
import { api, byId, explain, http, isActive, link } from "../api/client";
import type { PlotPart, Study, TablePart } from "../api/schema";
import { Badge } from "../components/Badge";
import { Card, Scrolling } from "../components/Card";
import { Confirm, Downloads, Once, type Download } from "../components/controls";
import { JobProgress } from "../components/JobProgress";
import { Page, Tabs } from "../components/Page";
import { Failure, Loaded, Loading } from "../components/States";
import { Table } from "../components/Table";
import { download, FORMATS } from "../download";
import { SaveButtons } from "../figures/Figure";
import { svgAddress } from "../figures/saving";
import { when } from "../format";
import { Answer } from "../report/Answer";
import { useLimits } from "../report/ranking";
import { REPORT } from "../report/ReportForm";
import { optionsInWords, useLaunch } from "../studies/options";

export function StudyPage() {
  const { id = "", tab } = useParams();
  const navigate = useNavigate();
  const query = api.useQuery("get", "/api/studies/{id}", byId(id), {
    refetchInterval: ({ state }) => isActive(state.data?.state) && 700,
  });
  const remove = api.useMutation("delete", "/api/studies/{id}", {
    onSuccess: () => navigate("/studies", { replace: true }),
  });
  const launch = useLaunch();
  const study = query.data;
  const recommends = study?.kind === REPORT && study.state === "done";
  const first = api.useQuery("get", "/api/studies/{id}/recommendation", byId(id), {
    enabled: recommends,
  });
  const { limits, isChanged } = useLimits(first.data);
  const save = useMutation({
    mutationFn: async (format: keyof typeof FORMATS) => {
      const { data = "", response } = await http.POST("/api/studies/{id}/export", {
        params: { path: { id }, query: { format } },
        body: limits,
        parseAs: "text",
      });
      const extension = /\.(\w+)"?$/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
      download(`${id} other limits`, extension ?? format, "application/octet-stream", data);
    },
  });
  const exports = study?.page?.formats.map((format): Download => [
    FORMATS[format],
    isChanged ? () => save.mutate(format) : link("/api/studies/{id}/export", { id }, { format }),
  ]);
  const actions = study && !isActive(study.state) && (
    <>
      {exports && <Downloads name="Export" links={exports} />}
      <Link className="button" to={`/studies/new/${study.kind}?study=${encodeURIComponent(id)}`}>
        Edit a copy
      </Link>
      <Once key={id} name="Run again" act={() => launch.start(study.kind, study.options)} />
      <Confirm name="Delete" onConfirm={() => remove.mutate(byId(id))}>
        Delete this study? This cannot be undone.
      </Confirm>
    </>
  );
  return (
    <Page
      title={study?.page?.title ?? study?.name ?? id}
      parent={["Studies", "/studies"]}
      badges={study && <Badge kind={study.state} />}
      lead={study && `${optionsInWords(study)} · ${when(study.created)}`}
      actions={actions}
    >
      <Failure error={remove.error ?? launch.error ?? save.error} />
      {first.data && (
        <Tabs
          name="Views"
          tabs={[
            ["The answer", studyPage(id)],
            ["The whole report", `${studyPage(id)}/report`],
          ]}
        />
      )}
      {first.error && <p className="notice warn">{explain(first.error)}</p>}
      {isChanged && tab && (
        <p className="notice warn">
          This is the report under its first limits. Export gives it under yours.
        </p>
      )}
      <Loaded query={query}>
        {(loaded) =>
          recommends && first.isPending ? (
            <Loading />
          ) : first.data && !tab ? (
            <Answer study={loaded} first={first.data} />
          ) : (
            <Body study={loaded} />
          )
        }
      </Loaded>
    </Page>
  );
}

function Body({ study: { id, state, reason, progress, page } }: { study: Study }) {
  const cancel = api.useMutation("post", "/api/studies/{id}/cancel");
  if (isActive(state)) {
    return (
      <JobProgress
        progress={progress}
        cancel={() => cancel.mutateAsync(byId(id))}
        error={cancel.error}
      />
    );
  }
  if (!page) return <Failure error={reason ?? `This study is ${state}.`} />;
  return (
    <>
      {page.paragraphs.length > 0 && (
        <div className="card">
          {page.paragraphs.map((paragraph, n) => (
            <p key={n} className="reading">
              {paragraph}
            </p>
          ))}
        </div>
      )}
      {page.parts.map((part, n) =>
        "rows" in part ? <Rows key={n} part={part} /> : <Image key={n} id={id} part={part} />,
      )}
    </>
  );
}

function Rows({ part }: { part: TablePart }) {
  return (
    <Table<{ cells: string[]; status?: string }>
      title={part.title}
      rows={part.rows.map((cells, n) => ({ cells, status: part.statuses[n] }))}
      rowClass={(row) => row.status}
      columns={part.headers.map((header, n) => ({
        header,
        text: (row) => row.cells[n] ?? "",
        numeric: !part.leftAligned[n],
        prose: part.rows.some((cells) => (cells[n]?.length ?? 0) > 40),
      }))}
      notes={part.notes}
      rounded
    />
  );
}

function Image({ id, part: { caption, number } }: { id: string; part: PlotPart }) {
  const query = api.useQuery(
    "get",
    "/api/studies/{id}/plots/{number}",
    { params: { path: { id, number } }, parseAs: "text" },
    { staleTime: Infinity },
  );
  const svg = query.data;
  return (
    <Card title={caption} actions={svg && <SaveButtons title={caption} svg={() => svg} />}>
      <Loaded query={query}>
        {(text) => (
          <Scrolling name={caption}>
            <img src={svgAddress(text)} alt={caption} />
          </Scrolling>
        )}
      </Loaded>
    </Card>
  );
}
