import { useQueries } from "@tanstack/react-query";

import { useChoice } from "../address";
import { api } from "../api/client";
import type { Timeline } from "../api/schema";
import { Select } from "../components/controls";
import { Empty, Failure, Loading } from "../components/States";
import type { Draw } from "../figures/drawing";
import { Figure } from "../figures/Figure";
import { lines } from "../figures/lines";
import { looks, MAX_LINES } from "../figures/palette";
import { brief, percent } from "../format";
import { distinct } from "../lists";
import { caveatNotes, nameOf, withFallbacks, type Cell } from "./cells";

type Values = readonly (number | null)[] | undefined;
type Quantity = [title: string, of: (timeline: Timeline) => Values, share?: boolean];

const megabytes = (values: Values) => values?.map((value) => value && value / 1e6);

const TIMES: Quantity[] = [
  ["Median time of a cache miss, ms", (t) => t.missP50Ms],
  ["Median time, cache hits included, ms", (t) => t.p50Ms],
  ["p95 time, ms", (t) => t.p95Ms],
];

const TIMES_NOTE =
  "Each point is of the answered queries that were sent in its interval. A p95 needs 20 of them.";

const TRAFFIC: Quantity[] = [
  ["Answered queries a second", (t) => t.answersPerSecond],
  ["Queries sent a second", (t) => t.queriesPerSecond],
  ["Cache hits", (t) => t.cacheHitRatio, true],
  ["Signatures verified a second", (t) => t.validationsPerSecond],
  ["Upstream exchanges over TCP", (t) => t.tcpShare, true],
  ["New upstream TCP connections a second", (t) => t.tcpConnectionsPerSecond],
  ["Open upstream TCP connections", (t) => t.tcpConnectionsOpen],
];

const usage = (node: string): Quantity[] => [
  [`CPU of the ${node}, cores`, (t) => t.cpuCores[node]],
  [`Memory of the ${node}, MB`, (t) => megabytes(t.residentBytes[node])],
];

const drawTimelines =
  (timelines: [string, Timeline][], quantities: Quantity[]): Draw =>
  (palette) => {
    const names = timelines.map(([name]) => name);
    const look = looks(names, palette);
    return {
      legend: names.map(look),
      panels: quantities.map(([title, of, share]) =>
        lines(
          timelines.map(([name, timeline]) => ({
            look: look(name),
            points: timeline.seconds.map((x, n) => ({ x, y: of(timeline)?.[n] })),
          })),
          palette,
          {
            title,
            height: 230,
            format: share ? percent : brief,
            x: { label: "Seconds from the first query", zero: true },
            y: { label: null, ticks: 4, ...(share && { domain: [0, 1], tickFormat: "%" }) },
          },
        ),
      ),
    };
  };

const spoilt = (cell: Cell) =>
  (cell.load?.ramp?.steps ?? []).flatMap(({ rate, spoilt }) =>
    spoilt ? `${nameOf(cell)}: the step at ${brief(rate)} a second is left out: ${spoilt}.` : [],
  );

const drawRamps =
  (cells: Cell[]): Draw =>
  (palette) => {
    const look = looks(
      cells.map((cell) => withFallbacks(cell)),
      palette,
    );
    const series = cells.map((cell) => ({
      look: look(withFallbacks(cell)),
      points: (cell.load?.ramp?.steps ?? [])
        .filter((step) => !step.spoilt)
        .map((step) => ({ x: step.rate, y: step.queries ? step.answered / step.queries : null }))
        .toSorted((a, b) => a.x - b.x),
    }));
    const panel = lines(series, palette, {
      format: percent,
      x: { label: "Queries sent a second", type: "log", tickFormat: "~s", nice: true },
      y: { label: "Answered", domain: [0, 1], tickFormat: "%" },
      reference: 0.99,
    });
    return { legend: series.map((line) => line.look), panels: [panel] };
  };

export function OverTime({ cells }: { cells: Cell[] }) {
  const replayed = cells.filter((cell) => cell.status === "ok" && cell.load);
  const most = Math.max(1, ...replayed.map((cell) => cell.rounds));
  const rounds = Array.from({ length: most }, (_, n) => String(n + 1));
  const [round, setRound] = useChoice("round", ["1", ...rounds]);
  const having = replayed.filter((cell) => cell.rounds >= Number(round));
  const shown = having.slice(0, MAX_LINES);
  const queries = useQueries({
    queries: shown.map(({ run: id, id: cell }) =>
      api.queryOptions("get", "/api/runs/{id}/cells/{cell}/rounds/{round}/timeline", {
        params: { path: { id, cell, round: Number(round) } },
      }),
    ),
  });
  const timelines = shown.flatMap((cell, n): [string, Timeline][] => {
    const timeline = queries[n]?.data;
    return timeline ? [[withFallbacks(cell), timeline]] : [];
  });
  const nodes = distinct(timelines.flatMap(([, timeline]) => Object.keys(timeline.cpuCores)));
  const [node, setNode] = useChoice("node", ["resolver", ...nodes]);
  if (!shown.length) return <Empty title="Only a sound replay of traffic has a timeline" />;
  const failed = queries.find((query) => query.error);
  if (failed) return <Failure error={failed.error} retry={() => failed.refetch()} />;
  if (timelines.length < shown.length) return <Loading />;
  const ramps = shown.filter((cell) => cell.load?.ramp);
  const cut = `These are the first ${MAX_LINES} of ${having.length} cells; filter to see others.`;
  const notes = [...(having.length > MAX_LINES ? [cut] : []), ...caveatNotes(cells)];
  const step = ramps.length
    ? ["For a ramp, this is its highest good step, or without one its first."]
    : [];
  return (
    <>
      {ramps.length > 0 && (
        <Figure
          title="Answers as the load rises"
          draw={drawRamps(ramps)}
          notes={[
            "These are the steps of round 1. A step passes at 99%, the dashed line.",
            ...ramps.flatMap(spoilt),
            ...notes,
          ]}
        />
      )}
      {most > 1 && (
        <div className="controls">
          <Select name="Round" value={round} options={rounds} onChange={setRound} />
        </div>
      )}
      {timelines.some(([, own]) => own.p50Ms.some((ms) => ms != null)) && (
        <Figure
          title={`Resolution times over time, in round ${round}`}
          draw={drawTimelines(timelines, TIMES)}
          notes={[TIMES_NOTE, ...step, ...notes]}
        />
      )}
      <Figure
        title={`Traffic over time, in round ${round}`}
        draw={drawTimelines(timelines, TRAFFIC)}
        notes={[...step, ...notes]}
      />
      <Figure
        title={`CPU and memory over time, in round ${round}`}
        draw={drawTimelines(timelines, usage(node))}
        notes={["A node includes its sidecar, and a level all its servers.", ...step, ...notes]}
        controls={<Select name="Node" value={node} options={nodes} onChange={setNode} />}
      />
    </>
  );
}
