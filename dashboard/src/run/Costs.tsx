import * as Plot from "@observablehq/plot";

import { textWidth, type Draw } from "../figures/drawing";
import { Figure } from "../figures/Figure";
import { caveatNotes, withFallbacks, type Cell } from "./cells";
import {
  AT_RESOLVER,
  AT_SERVERS,
  COSTLY,
  COSTS,
  DETAILS,
  headlines,
  known,
  LOAD,
  POPULATION,
  shown,
  type Measure,
} from "./measures";
import { panelled } from "./panels";

const bars =
  (cells: Cell[], measures: Measure[]): Draw =>
  (palette) => {
    const { lookOf } = panelled(cells, palette);
    const names = new Map(cells.map((cell) => [cell.key, withFallbacks(cell)]));
    const margin = 10 + Math.max(...[...names.values()].map(textWidth));
    return {
      panelWidth: margin + 250,
      minWidth: margin + 150,
      panels: measures.map((measure) => {
        const end = (cell: Cell) => measure.interval?.(cell)?.[1] ?? measure.of(cell) ?? 0;
        const text = (cell: Cell) =>
          cell.status === "ok" ? shown(measure, cell) : cell.status.toUpperCase();
        return {
          title: measure.name,
          plot: () => ({
            height: 24 * cells.length + 20,
            marginLeft: margin,
            marginRight: 14 + Math.max(...cells.map((cell) => textWidth(text(cell)))),
            marginTop: 4,
            marginBottom: 16,
            x: { axis: null, domain: [0, Math.max(...cells.map(end)) || 1] },
            y: {
              domain: [...names.keys()],
              label: null,
              tickSize: 0,
              padding: 0.25,
              tickFormat: (key: string) => names.get(key),
            },
            color: { type: "identity" },
            marks: [
              Plot.barX(cells, {
                x: measure.of,
                y: "key",
                fill: (cell: Cell) => lookOf(cell).colour,
              }),
              Plot.ruleY(cells, {
                x1: (cell: Cell) => measure.interval?.(cell)?.[0],
                x2: (cell: Cell) => measure.interval?.(cell)?.[1],
                y: "key",
                marker: "tick",
              }),
              Plot.ruleX([0], { stroke: palette.muted }),
              Plot.text(cells, { x: end, y: "key", text, textAnchor: "start", dx: 6 }),
            ],
          }),
        };
      }),
    };
  };

const WIRE = "Bytes, packets and round trips are counted between the resolver and servers.";
const WHISKERS = "Whiskers are 95% intervals, across rounds.";
const CPU = "A node's CPU includes its sidecar.";
const KERNEL =
  "CPU leaves out the kernel's work on arriving packets. A dash is not known, or not there.";
const SERVERS = "CPU is that of all the servers asked, and memory that of the largest.";
const AMPLIFICATION =
  "Amplification is the most sent to an unproved address, for each byte from it.";
const OTHERS = "The others ask for a cached name, before the costly queries and amid them.";

export function Costs({ cells }: { cells: Cell[] }) {
  const groups: [string, Measure[], string[]][] = [
    ["Resolution time", headlines(cells), [WHISKERS]],
    ["What a query costs", COSTS, [WIRE, CPU, WHISKERS]],
    ["At the resolver", AT_RESOLVER, [KERNEL, WHISKERS]],
    ["At the servers", AT_SERVERS, [SERVERS, AMPLIFICATION, WHISKERS]],
    ["Costly zones", COSTLY, [OTHERS]],
    ["Under load", LOAD, []],
    ["Servers and connections", POPULATION, []],
    ["Packets and the servers", DETAILS, [WHISKERS]],
  ];
  return groups.map(([title, all, notes]) => {
    const measures = all === COSTS ? all : known(all, cells);
    return (
      measures.length > 0 && (
        <Figure
          key={title}
          title={title}
          draw={bars(cells, measures)}
          notes={[...notes, ...caveatNotes(cells)]}
        />
      )
    );
  });
}
