/** A matrix of cells, coloured by their ratio to a baseline. */

import * as Plot from "@observablehq/plot";

import { textWidth, wrapped, type Draw } from "../figures/drawing";
import type { Palette } from "../figures/palette";
import { brief, fixed, MISSING, percent } from "../format";
import { distinct, grouped } from "../lists";
import { along, caption, caveats, type Cell } from "./cells";
import { shown, type Measure } from "./measures";

export interface Tile {
  cell: Cell;
  row: string;
  column: string;
  value: string;
  /** How it stands against the baseline. */
  against: string;
  /** From -1, far better than the baseline, to 1. */
  heat: number;
}

export interface Grid {
  title: string;
  rows: string[];
  columns: string[];
  tiles: Tile[];
}

/** The ratio at which colour is full. It is fixed, so that noise never looks like an effect. */
const FULL_RATIO = 3;

function against(cell: Cell, base: Cell | undefined, measure: Measure) {
  const [ours, theirs] = [measure.of(cell), base && measure.of(base)];
  if (cell.key === base?.key) return { against: "baseline", heat: 0 };
  if (ours == null) return { against: "", heat: 0 };
  if (theirs == null) return { against: "no baseline", heat: 0 };
  const sign = measure.higherIsBetter ? -1 : 1;
  if (measure.format === percent) {
    const points = 100 * (ours - theirs);
    const text = `${points > 0 ? "+" : ""}${fixed(points, 1)} points`;
    return { against: text, heat: sign * (ours - theirs) };
  }
  if (theirs === 0) return { against: "against 0", heat: 0 };
  const heat = Math.log(ours / theirs) / Math.log(FULL_RATIO);
  return {
    against: `${fixed(ours / theirs, measure.rough ? 1 : 2)}×`,
    heat: sign * Math.max(-1, Math.min(1, heat)),
  };
}

export interface Layout {
  row: string | undefined;
  column: string | undefined;
  others: string[];
}

export function grids(
  cells: Cell[],
  { row, column, others }: Layout,
  measure: Measure,
  baselineOf: (cell: Cell) => Cell | undefined,
): Grid[] {
  return grouped(cells, (cell) => caption(cell, others)).flatMap(([title, own]) =>
    layers(own, (cell) => `${along(cell, row)}\n${along(cell, column)}`).map((layer, n) => ({
      title: n ? `${title} with other settings`.trim() : title,
      rows: distinct(layer.map((cell) => along(cell, row))),
      columns: distinct(layer.map((cell) => along(cell, column))),
      tiles: layer.map((cell) => ({
        cell,
        row: along(cell, row),
        column: along(cell, column),
        value: shown(measure, cell),
        ...against(cell, baselineOf(cell), measure),
      })),
    })),
  );
}

/** `include` can put two cells in one place. Neither may hide the other. */
function layers(cells: Cell[], place: (cell: Cell) => string): Cell[][] {
  const stacks = grouped(cells, place).map(([, stack]) => stack);
  const depth = Math.max(...stacks.map((stack) => stack.length));
  return Array.from({ length: depth }, (_, n) => stacks.flatMap((stack) => stack[n] ?? []));
}

export function heatColour(palette: Palette): (heat: number) => string {
  const scale = Plot.scale({
    color: { type: "linear", domain: [-1, 0, 1], range: palette.diverging, interpolate: "lab" },
  });
  return (heat) => scale.apply(heat) as string;
}

/** The colour scale, from the best to the worst. */
export function steps(measure: Measure): [heat: number, name: string][] {
  const by = (heat: number) =>
    measure.format === percent
      ? `${100 * heat} points`
      : `${brief(Number((FULL_RATIO ** heat).toFixed(1)))}×`;
  return [-1, -0.5, 0, 0.5, 1].map((heat) => [
    heat,
    heat ? `${by(Math.abs(heat))} ${heat < 0 ? "better" : "worse"}` : "as the baseline",
  ]);
}

export const drawGrids =
  (all: Grid[], measure: Measure): Draw =>
  (palette) => ({
    legend: steps(measure).map(([heat, name]) => ({ name, colour: heatColour(palette)(heat) })),
    panelWidth: 150 + 130 * Math.max(...all.map((grid) => grid.columns.length)),
    minWidth: 150 + 130 * Math.max(...all.map((grid) => grid.columns.length)),
    panels: all.map(({ title, rows, columns, tiles }) => {
      const place = { x: "column", y: "row" };
      const colour = heatColour(palette);
      const below = (tile: Tile) =>
        [tile.against, ...caveats(tile.cell)].filter(Boolean).flatMap((text) => wrapped(text, 130));
      const depth = Math.max(...tiles.map((tile) => below(tile).length));
      const fill = (tile: Tile) => (tile.value !== MISSING ? colour(tile.heat) : palette.paper);
      return {
        title,
        plot: () => ({
          height: 30 + rows.length * (52 + 16 * depth),
          marginLeft: 12 + Math.max(...rows.map(textWidth)),
          marginTop: 30,
          x: { domain: columns, axis: "top", label: null, tickSize: 0, padding: 0.03 },
          y: { domain: rows, label: null, tickSize: 0, padding: 0.06 },
          color: { type: "identity" },
          marks: [
            Plot.cell(tiles, { ...place, fill, r: 6 }),
            Plot.cell(
              tiles.filter((tile) => tile.value === MISSING),
              { ...place, stroke: palette.alarm, strokeDasharray: "4 3", r: 6 },
            ),
            Plot.text(tiles, { ...place, text: "value", fontSize: 19, dy: -8 * depth }),
            Plot.text(tiles, {
              ...place,
              text: (tile: Tile) => below(tile).join("\n"),
              lineAnchor: "top",
              lineHeight: 1.2,
              dy: 16 - 8 * depth,
            }),
          ],
        }),
      };
    }),
  });
