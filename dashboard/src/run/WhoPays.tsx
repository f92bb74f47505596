/** A replay's cache misses by how popular and how far their server is, and failures by cause. */

import * as Plot from "@observablehq/plot";
import { useQueries } from "@tanstack/react-query";

import { api, byId } from "../api/client";
import type { Band, ByServer } from "../api/schema";
import { Failure, Loading } from "../components/States";
import { figures, Table } from "../components/Table";
import { textWidth, type Draw } from "../figures/drawing";
import { Figure } from "../figures/Figure";
import { lines } from "../figures/lines";
import { looks, MAX_LINES } from "../figures/palette";
import { count, ms, percent, whole, type Maybe } from "../format";
import { distinct } from "../lists";
import { CAUSES, caveatNotes, withFallbacks, type Cell } from "./cells";
import { CAVEATS, naming } from "./columns";

type Along = keyof ByServer;
type Line = [cell: Cell, bands: Band[]];

const ALONG: [Along, what: string, axis: string][] = [
  ["popularity", "popularity", "The traffic's queries for the server's zones"],
  ["distance", "distance", "Round trip to the server, ms"],
];

const MEASURES: [title: string, of: (band: Band) => Maybe, format: (value: Maybe) => string][] = [
  ["Median miss, ms", (band) => band.p50Ms, ms],
  ["p95 of misses, ms", (band) => band.p95Ms, ms],
  ["Exchanges on a kept connection", (band) => band.keptConnectionShare, percent],
  ["Misses that failed", (band) => band.failedShare, percent],
];

const NOTES = [
  "A miss counts for the server of its own question, or else the last that it waited for.",
  "A median or a share of failures needs 5 queries in its band, and a p95 needs 20.",
];

const short = (n: number) => (n >= 1000 ? `${n / 1000}k` : String(n));

const named = ({ low, high }: Band) =>
  high === null ? `${short(low)}+` : low ? `${short(low)}–${short(high)}` : `<${short(high)}`;

const drawBands =
  (shown: Line[], axis: string): Draw =>
  (palette) => {
    const names = shown.map(([cell]) => withFallbacks(cell));
    const look = looks(names, palette);
    const all = shown.flatMap(([, bands]) => bands).toSorted((a, b) => a.low - b.low);
    const ticks = distinct(all.map(named));
    const points = (bands: Band[], of: (band: Band) => Maybe) =>
      ticks.map((tick, x) => {
        const band = bands.find((each) => named(each) === tick);
        const detail =
          band && `${count(band.misses, "miss", "misses")}, ${count(band.servers, "server")}`;
        return { x, y: band && of(band), detail };
      });
    return {
      legend: names.map(look),
      panels: MEASURES.map(([title, of, format]) =>
        lines(
          shown.map(([cell, bands]) => ({
            look: look(withFallbacks(cell)),
            points: points(bands, of),
          })),
          palette,
          {
            title,
            format,
            height: 250,
            x: {
              label: axis,
              domain: [-0.3, ticks.length - 0.7],
              ticks: ticks.map((_, x) => x),
              tickFormat: (x: number) => ticks[x],
            },
            y: { label: null, ticks: 4, ...(format === percent && { tickFormat: percent }) },
          },
        ),
      ),
    };
  };

/** A run of release 0.1.0 has only the four causes. */
const reasons = (cell: Cell) =>
  cell.failures.length
    ? cell.failures
    : CAUSES.map(([cause, words]) => ({
        reason: `failed ${words}`,
        count: cell.failedBy?.[cause] ?? 0,
      })).filter((each) => each.count);

const drawFailures =
  (cells: Cell[]): Draw =>
  (palette) => {
    const names = new Map(cells.map((cell) => [cell.key, withFallbacks(cell)]));
    const look = looks([...names.values()], palette);
    const margin = 10 + Math.max(...[...names.values()].map(textWidth));
    const most = Math.max(...cells.map((cell) => cell.failed / cell.queries));
    const all = distinct(cells.flatMap((cell) => reasons(cell).map((each) => each.reason)));
    return {
      panelWidth: margin + 320,
      minWidth: margin + 220,
      panels: all.map((reason) => {
        const failed = (cell: Cell) => reasons(cell).find((r) => r.reason === reason)?.count ?? 0;
        const x = (cell: Cell) => failed(cell) / cell.queries;
        const text = (cell: Cell) => `${percent(x(cell))} (${whole(failed(cell))})`;
        const fill = (cell: Cell) => look(withFallbacks(cell)).colour;
        return {
          title: reason.charAt(0).toUpperCase() + reason.slice(1),
          plot: () => ({
            height: 24 * cells.length + 20,
            marginLeft: margin,
            marginRight: 120,
            marginTop: 4,
            marginBottom: 16,
            x: { axis: null, domain: [0, most] },
            y: {
              domain: [...names.keys()],
              label: null,
              tickSize: 0,
              padding: 0.25,
              tickFormat: (key: string) => names.get(key),
            },
            color: { type: "identity" },
            marks: [
              Plot.barX(cells, { x, y: "key", fill }),
              Plot.ruleX([0], { stroke: palette.muted }),
              Plot.text(cells, { x, y: "key", text, textAnchor: "start", dx: 6 }),
            ],
          }),
        };
      }),
    };
  };

export const hasPayers = (cells: Cell[]) =>
  cells.some((cell) => cell.status === "ok" && (cell.load ?? cell.failed));

export function WhoPays({ cells }: { cells: Cell[] }) {
  const runs = distinct(cells.map((cell) => cell.run));
  const queries = useQueries({
    queries: runs.map((id) => api.queryOptions("get", "/api/runs/{id}/by-server", byId(id))),
  });
  const failed = queries.find((query) => query.error);
  if (failed) return <Failure error={failed.error} retry={() => failed.refetch()} />;
  if (queries.some((query) => query.isPending)) return <Loading />;
  const sound = cells.filter((cell) => cell.status === "ok" && cell.queries);
  const linesAlong = (along: Along) =>
    sound.flatMap((cell): Line[] => {
      const found = queries[runs.indexOf(cell.run)]?.data?.[cell.id];
      return found ? [[cell, found[along]]] : [];
    });
  const having = linesAlong("popularity").length;
  const cut = `These are the first ${MAX_LINES} of ${having} cells; filter to see others.`;
  const rows = ALONG.flatMap(([along, what]) =>
    linesAlong(along).flatMap(([cell, bands]) => bands.map((band) => ({ ...cell, what, band }))),
  );
  type Row = (typeof rows)[number];
  return (
    <>
      {having === 0 ? (
        <p className="notice plain">
          Times by server need a replay by pqdns's own engine, stored after release 0.1.0.
        </p>
      ) : (
        ALONG.map(([along, what, axis]) => (
          <Figure
            key={along}
            title={`Cache misses by their server's ${what}`}
            draw={drawBands(linesAlong(along).slice(0, MAX_LINES), axis)}
            notes={[...NOTES, ...(having > MAX_LINES ? [cut] : []), ...caveatNotes(cells)]}
          />
        ))
      )}
      {sound.some((cell) => reasons(cell).length) ? (
        <Figure
          title="Failed queries by cause"
          draw={drawFailures(sound)}
          notes={["Shares are of all of a cell's queries.", ...caveatNotes(cells)]}
        />
      ) : (
        sound.every((cell) => !cell.failed) && <p className="notice plain">No query failed.</p>
      )}
      {having > 0 && (
        <Table<Row>
          title="Cache misses by server"
          rows={rows}
          columns={[
            ...naming<Row>(sound),
            { header: "By", text: (row) => row.what },
            { header: "Band", text: (row) => named(row.band) },
            figures("Servers", (row: Row) => row.band.servers, whole),
            figures("Misses", (row: Row) => row.band.misses, whole),
            ...MEASURES.map(([title, of, show]) =>
              figures(title, (row: Row) => of(row.band), show),
            ),
            CAVEATS,
          ]}
          notes={ALONG.map(([, what, axis]) => `By ${what}: ${axis.toLowerCase()}.`)}
        />
      )}
    </>
  );
}
