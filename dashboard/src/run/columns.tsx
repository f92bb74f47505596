/** Columns that the tables of cells share. */

import { Link } from "react-router-dom";

import { cellPage } from "../address";
import { figures, type Column } from "../components/Table";
import { interval, MISSING, ms, whole } from "../format";
import { Caveats } from "./Caveats";
import { axesOf, caveats, valueOf, type Cell } from "./cells";
import { heading, shown, type Measure } from "./measures";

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

export const OUTCOMES = [
  counted("Queries", (cell) => cell.queries),
  counted("Validated", (cell) => cell.validated),
  counted("Failed", (cell) => cell.failed),
];

export const intervals = (
  header: string,
  of: (cell: Cell) => readonly number[] | null | undefined,
  show = ms,
): Column<Cell> => ({
  header,
  text: (cell) => interval(of(cell), show),
  raw: (cell) => of(cell)?.join(" to "),
  numeric: true,
  optional: true,
});

export const MEDIANS: Column<Cell>[] = [
  figures("Median, ms", (cell) => cell.latencyMs.p50, ms),
  intervals("95% interval", (cell) => cell.latencyMs.ci95),
];

export const CAVEATS: Column<Cell> = {
  header: "Caveats",
  text: (cell) => caveats(cell).join(", ") || MISSING,
  raw: (cell) => caveats(cell).join(", "),
  show: (cell) => <Caveats cell={cell} />,
  optional: true,
};
