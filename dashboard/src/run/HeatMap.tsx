import type { CSSProperties, ReactNode } from "react";
import { Link } from "react-router-dom";

import { cellPage, useAddress } from "../address";
import { Scrolling } from "../components/Card";
import { Select } from "../components/controls";
import { Figure } from "../figures/Figure";
import { PALETTES } from "../figures/palette";
import { MISSING } from "../format";
import { distinct } from "../lists";
import { useTheme } from "../theme";
import { Caveats } from "./Caveats";
import { axesOf, caveatNotes, seriesAxis, valuesOf, type Cell } from "./cells";
import { drawGrids, grids, heatColour, steps, type Grid, type Tile } from "./heat";
import { useMeasure } from "./measures";

const MAX_COLUMNS = 8;

interface Props {
  cells: Cell[];
  baselineOf: (cell: Cell) => Cell | undefined;
  /** The baseline in words, and the control that chooses it. */
  baseline: string;
  chooser: ReactNode;
}

export function HeatMap({ cells, baselineOf, baseline, chooser }: Props) {
  const [params, change] = useAddress();
  const [measure, measures] = useMeasure(cells);
  const axes = axesOf(cells);
  const asked = (key: string, among: string[]) => among.find((axis) => axis === params.get(key));
  // An axis with too many values for a row of tiles runs down the page.
  const narrow = axes.filter((axis) => valuesOf(cells, axis).length <= MAX_COLUMNS);
  const column =
    asked("columns", axes) ?? seriesAxis(narrow.includes("transport") ? ["transport"] : narrow);
  const rest = axes.filter((axis) => axis !== column);
  const row =
    asked("rows", rest) ??
    rest.find((axis) => !narrow.includes(axis)) ??
    rest.find((axis) => axis === "algorithm") ??
    rest[0];
  const others = rest.filter((axis) => axis !== row);
  const all = grids(cells, { row, column, others }, measure, baselineOf);
  const unseen = distinct(cells.flatMap((cell) => baselineOf(cell) ?? [])).filter(
    (base) => !cells.includes(base),
  );
  const gradient = `linear-gradient(90deg, ${PALETTES[useTheme()].diverging.join()})`;
  const scale = steps(measure).map(([, name]) => name);
  const axisSelect = (name: string, value: string | undefined, options: string[]) =>
    options.length > 1 && (
      <Select
        name={name}
        value={value ?? ""}
        options={options}
        onChange={(axis) => change({ [name.toLowerCase()]: axis })}
      />
    );
  return (
    <Figure
      title={`${measure.name} against the baseline`}
      draw={drawGrids(all, measure)}
      notes={[`The baseline is ${baseline}. Times cover answered queries.`, ...caveatNotes(unseen)]}
      controls={
        <>
          <Select {...measures} />
          {chooser}
          {axisSelect("Rows", row, rest)}
          {axisSelect("Columns", column, axes)}
        </>
      }
    >
      {all.map((grid, n) => (
        <Matrix key={n} grid={grid} />
      ))}
      <p className="row notes">
        {scale[0]} <span className="scale" style={{ background: gradient }} /> {scale.at(-1)}
      </p>
    </Figure>
  );
}

function Matrix({ grid }: { grid: Grid }) {
  const colour = heatColour(PALETTES[useTheme()]);
  return (
    <Scrolling name={`Matrix ${grid.title}`}>
      <table className="heat" style={{ "--columns": grid.columns.length } as CSSProperties}>
        {grid.title && <caption>{grid.title}</caption>}
        <thead>
          <tr>
            <td style={{ width: 0 }} />
            {grid.columns.map((column) => (
              <th key={column} scope="col">
                {column || <span className="unseen">Figure</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {grid.rows.map((row) => (
            <tr key={row}>
              <th scope="row">{row || <span className="unseen">Cells</span>}</th>
              {grid.columns.map((column) => {
                const tile = grid.tiles.find((t) => t.row === row && t.column === column);
                return (
                  <td key={column}>{tile && <TileLink tile={tile} fill={colour(tile.heat)} />}</td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </Scrolling>
  );
}

function TileLink({ tile: { cell, value, against }, fill }: { tile: Tile; fill: string }) {
  const sound = value !== MISSING;
  return (
    <Link
      to={cellPage(cell.run, cell.id)}
      className={!sound ? "unmeasured" : against === "baseline" ? "baseline" : undefined}
      style={sound ? { background: fill } : undefined}
      title={cell.reason ?? undefined}
    >
      {sound && <strong>{value}</strong>}
      <span>{against}</span>
      <Caveats cell={cell} />
    </Link>
  );
}
