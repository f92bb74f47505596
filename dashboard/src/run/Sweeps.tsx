import * as Plot from "@observablehq/plot";
import type { UseQueryResult } from "@tanstack/react-query";

import { useChoice } from "../address";
import type { Crossover, Sweep } from "../api/schema";
import { Select } from "../components/controls";
import { Empty, Loaded } from "../components/States";
import { figures, Table } from "../components/Table";
import type { Draw } from "../figures/drawing";
import { Figure } from "../figures/Figure";
import { lines } from "../figures/lines";
import { looks } from "../figures/palette";
import { brief, label, type Maybe } from "../format";
import { distinct } from "../lists";
import { along, caption, caveatNotes, warnings, type Cell } from "./cells";
import { heading, TIMES, useMeasure, type Measure } from "./measures";

const isTime = (measure: Measure) => TIMES.some(({ id }) => id === measure.id);

interface Props {
  query: UseQueryResult<Sweep[], unknown>;
  cells: Cell[];
}

export function Sweeps({ query, cells }: Props) {
  const [measure, measures] = useMeasure(cells);
  const [scale, setScale] = useChoice("scale", ["linear", "log"]);
  const timed = isTime(measure);
  return (
    <Loaded query={query}>
      {(sweeps) =>
        sweeps.length ? (
          <>
            <div className="controls">
              <Select {...measures} />
              {timed && (
                <Select
                  name="Time scale"
                  value={scale}
                  options={["linear", "log"]}
                  onChange={setScale}
                />
              )}
            </div>
            {sweeps.map((sweep) => (
              <OneSweep
                key={sweep.axis}
                {...{ sweep, cells, measure }}
                log={timed && scale === "log"}
              />
            ))}
          </>
        ) : (
          <Empty title="No axis of this run is a list of numbers" />
        )
      }
    </Loaded>
  );
}

/** The sweep's panels, with only these cells and the crossovers between them. */
function panelsOf(sweep: Sweep, cells: Cell[], measure: Measure) {
  const byId = new Map(cells.map((cell) => [cell.id, cell]));
  return sweep.panels.flatMap((panel) => {
    const series = panel.lines.flatMap((line) => {
      const points = line.points.flatMap(({ x, cell: id }) => {
        const cell = byId.get(id);
        return cell ? [{ x, cell }] : [];
      });
      const cell = points[0]?.cell;
      if (!cell) return [];
      return [{ value: label(line.value), name: along(cell, sweep.series), points }];
    });
    const first = series[0]?.points[0]?.cell;
    if (!first) return [];
    const title = caption(first, Object.keys(panel.settings));
    const nameOf = (value: unknown) => series.find((line) => line.value === label(value))?.name;
    const crossovers = panel.crossovers.flatMap((crossover) => {
      const [ahead, behind] = [nameOf(crossover.overtaker), nameOf(crossover.overtaken)];
      const wanted = crossover.measure === measure.id && ahead && behind;
      return wanted ? [{ ...crossover, ahead, behind, title }] : [];
    });
    return [{ title, series, crossovers }];
  });
}

const evidence = (crossover: Crossover) =>
  crossover.evidence + (crossover.withFailures ? "; some queries failed" : "");

/** With `unlimited` as a last tick, a step past the numbers. */
function scaleOf({ unlimitedAt, panels }: Sweep): Plot.ScaleOptions {
  if (unlimitedAt == null) return {};
  const xs = panels.flatMap(({ lines }) => lines.flatMap(({ points }) => points.map(({ x }) => x)));
  // The measured values, less those that would crowd the one before.
  const room = (unlimitedAt - Math.min(...xs)) / 10;
  const ticks: number[] = [];
  for (const x of xs.toSorted((a, b) => a - b))
    if (x - (ticks.at(-1) ?? -Infinity) > room) ticks.push(x);
  return {
    ticks,
    tickFormat: (x: number) => (x === unlimitedAt ? "unlimited" : brief(x)),
  };
}

function OneSweep(props: { sweep: Sweep; cells: Cell[]; measure: Measure; log: boolean }) {
  const { sweep, cells, measure, log } = props;
  const panels = panelsOf(sweep, cells, measure);
  const crossovers = panels.flatMap((panel) => panel.crossovers);
  const axis = sweep.unit ? `${sweep.axis}, ${sweep.unit}` : sweep.axis;
  const names = distinct(cells.map((cell) => along(cell, sweep.series)));
  const draw: Draw = (palette) => {
    const look = looks(names, palette);
    return {
      legend: sweep.series ? names.map(look) : [],
      panels: panels.map(({ title, series, crossovers }) =>
        lines(
          series.map(({ name, points }) => ({
            look: look(name),
            points: points.flatMap(({ x, cell }) => [
              // No line leads to `unlimited`, since no slope is true of the way there.
              ...(x === sweep.unlimitedAt ? [{ x, y: null }] : []),
              {
                x,
                y: measure.of(cell),
                interval: measure.interval?.(cell),
                trouble: warnings(cell).join(", "),
              },
            ]),
          })),
          palette,
          {
            title,
            height: panels.length > 1 ? 320 : 420,
            format: measure.format,
            x: { label: axis, ...scaleOf(sweep) },
            y: { label: heading(measure), type: log ? "log" : "linear" },
            marks: [
              Plot.dot(
                crossovers.filter((crossover) => crossover.significant),
                { x: "x", y: "ms", symbol: "times", r: 8, strokeWidth: 2.5 },
              ),
            ],
          },
        ),
      ),
    };
  };
  const range = ({ between }: Crossover) =>
    between.map((x) => (x === sweep.unlimitedAt ? "unlimited" : brief(x))).join(" and ");
  const rough = (value: Maybe) => brief(value && Number(value.toPrecision(2)));
  return (
    <>
      <Figure
        title={`${measure.name} against ${sweep.axis}`}
        draw={draw}
        notes={[
          "A cross marks where one line overtakes another beyond the noise. Whiskers are 95% intervals. A ring marks a caveat below.",
          ...caveatNotes(cells),
        ]}
      />
      {isTime(measure) && sweep.series && (
        <Table<(typeof crossovers)[number]>
          title={`Where one ${sweep.series} overtakes another as ${sweep.axis} rises`}
          rows={crossovers.toSorted((a, b) => Number(b.significant) - Number(a.significant))}
          columns={[
            { header: "With", text: (row) => row.title, optional: true },
            { header: "Becomes faster", text: (row) => row.ahead },
            { header: "Than", text: (row) => row.behind },
            { header: `Between (${axis})`, text: range },
            figures(`At about (${axis})`, (row: Crossover) => row.x, rough),
            figures("Both take about, ms", (row: Crossover) => row.ms, rough),
            { header: "Evidence", text: evidence, prose: true },
          ]}
          notes={[
            `By ${measure.name.toLowerCase()}. Nothing was measured between the two values, so the crossing is interpolated along straight lines.`,
          ]}
        />
      )}
    </>
  );
}
