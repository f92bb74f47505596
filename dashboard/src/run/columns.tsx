/** Columns that the tables of cells share. */

import { Link } from "react-router-dom";

import { cellPage } from "../address";
import { CAVEATS_HEADER, figures, type Column } from "../components/Table";
import { interval, MISSING, ms, whole } from "../format";
import { distinct } from "../lists";
import { Caveats } from "./Caveats";
import { axesOf, CAUSES, caveats, protects, valueOf, type Cell } from "./cells";
import { heading, HITS, MISS, replayed, shown, type Measure } from "./measures";

export function naming<Row extends Cell>(cells: readonly Cell[]): Column<Row>[] {
  const axes = axesOf(cells);
  return (axes.length ? axes : [undefined]).map((axis, n) => {
    const text = (cell: Cell) => (axis ? valueOf(cell, axis) : cell.id);
    const link = (cell: Cell) => <Link to={cellPage(cell.run, cell.id)}>{text(cell)}</Link>;
    return { header: axis ?? "Cell", text, show: n ? undefined : link };
  });
}

export const measured = (measure: Measure): Column<Cell> => ({
  ...figures(heading(measure), measure.of, measure.format),
  text: (cell) => shown({ ...measure, unit: "" }, cell),
});

const counted = (header: string, of: (cell: Cell) => number | null) =>
  figures(header, (cell: Cell) => (cell.queries ? of(cell) : null), whole);

/** With a column for each cause of failure, and each node's drops, that some cell has. */
export const outcomes = (cells: readonly Cell[]): Column<Cell>[] => [
  counted("Queries", (cell) => cell.queries),
  counted("Validated", (cell) => cell.validated),
  ...(cells.some((cell) => cell.forgedAccepted != null)
    ? [counted("Forged accepted", (cell) => cell.forgedAccepted)]
    : []),
  counted("Failed", (cell) => cell.failed),
  ...CAUSES.filter(([cause]) => cells.some((cell) => cell.failedBy?.[cause])).map(
    ([cause, words]) => counted(`Failed ${words}`, (cell) => cell.failedBy?.[cause] ?? null),
  ),
  ...distinct(cells.flatMap((cell) => Object.keys(cell.drops))).map((node) =>
    counted(`Packets dropped by overloaded ${node}`, (cell) => cell.drops[node] ?? 0),
  ),
  { header: "Protects", text: protects },
];

export const intervals = (
  header: string,
  of: (cell: Cell) => readonly number[] | null | undefined,
  show = ms,
): Column<Cell> => ({
  header,
  text: (cell) => interval(of(cell), show),
  ends: of,
  numeric: true,
  optional: true,
});

/** Of the cache's misses, which are all of the probe's queries. */
export const medians = (cells: readonly Cell[]): Column<Cell>[] => [
  measured(HITS),
  figures(replayed(cells) ? "Median miss, ms" : "Median, ms", MISS.of, ms),
  intervals("95% interval", (cell) => MISS.interval?.(cell)),
];

export const SPREAD_NAMES = { mean: "Mean", p95: "p95", p99: "p99" } as const;

export const spread = (cells: readonly Cell[], time: keyof typeof SPREAD_NAMES): Column<Cell> =>
  figures(SPREAD_NAMES[time] + (replayed(cells) ? " of all" : ""), (c) => c.latencyMs[time], ms);

export const CAVEATS: Column<Cell> = {
  header: CAVEATS_HEADER,
  text: (cell) => caveats(cell).join(", ") || MISSING,
  raw: (cell) => caveats(cell).join(", "),
  show: (cell) => <Caveats cell={cell} />,
  optional: true,
  prose: true,
};
