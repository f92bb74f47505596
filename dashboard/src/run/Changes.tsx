import { useAddress } from "../address";
import type { Change, Comparison } from "../api/schema";
import { Select } from "../components/controls";
import { figures, Table } from "../components/Table";
import { fixed, label, signed } from "../format";
import { grouped } from "../lists";
import { cellKey, nameOf, softwareNote, type Cell } from "./cells";
import { CAVEATS, intervals, medians, naming, outcomes, spread, SPREAD_NAMES } from "./columns";
import { HeatMap } from "./HeatMap";
import { replayed } from "./measures";
import { remarks } from "./tables";

/** Names each figure whose interval leaves out 0, since a tail can move while the median stays. */
function verdict({ times }: Change, median: string): string {
  const all = Object.entries({ missP50: median, mean: "mean", p95: "p95", p99: "p99" }).map(
    ([time, name]) => ({
      name,
      ...times[time],
    }),
  );
  if (all.every((each) => each.differenceMs == null)) return "";
  if (!all.some((each) => each.ci95)) return "no interval";
  const moved = (word: string, way: (ends: [number, number]) => boolean) => {
    const names = all.filter(({ ci95 }) => ci95 && way(ci95)).map(({ name }) => name);
    return names.length ? [`${word}: ${names.join(", ")}`] : [];
  };
  const found = [
    ...moved("slower", (ends) => ends[0] > 0),
    ...moved("faster", (ends) => ends[1] < 0),
  ];
  return found.join("; ") || "no clear change";
}

const COUNTERPART = "its counterpart in run 1";

interface Props {
  comparison: Comparison;
  all: Cell[];
  cells: Cell[];
}

export function Changes({ comparison, all, cells }: Props) {
  const [params, change] = useAddress();
  const byKey = new Map(all.map((cell) => [cell.key, cell]));
  const changes = new Map(comparison.changes.map((each) => [cellKey(each.run, each.cell), each]));
  const baseKey = (each: Change) => cellKey(each.baselineRun, each.baselineCell);
  const bases = new Set(comparison.changes.map(baseKey));
  const of = (cell: Cell) => changes.get(cell.key);
  const baselineOf = (cell: Cell) => {
    const own = of(cell);
    return own ? byKey.get(baseKey(own)) : bases.has(cell.key) ? cell : undefined;
  };
  const outcome = (cell: Cell) => {
    const own = of(cell);
    return own
      ? verdict(own, replayed(cells) ? "median miss" : "median")
      : bases.has(cell.key)
        ? "baseline"
        : "no counterpart";
  };
  const ratio = (header: string, time: string) =>
    figures(
      header,
      (cell: Cell) => of(cell)?.times[time]?.ratio,
      (value) => fixed(value, 2),
    );
  const only = bases.size === 1 ? byKey.get([...bases].join()) : undefined;
  const first = all.filter((cell) => cell.run === comparison.runs[0]?.id && cell.status === "ok");
  return (
    <>
      {changes.size === 0 && (
        <p className="notice warn">
          These runs have no cell in common. Choose one as the baseline.
        </p>
      )}
      <Differences comparison={comparison} />
      <HeatMap
        cells={cells}
        baselineOf={baselineOf}
        baseline={only ? nameOf(only) : COUNTERPART}
        chooser={
          <Select
            name="Baseline"
            value={params.get("baseline") ?? ""}
            options={[["", COUNTERPART], ...first.map((cell) => [cell.id, nameOf(cell)] as const)]}
            onChange={(id) => change({ baseline: id || null })}
          />
        }
      />
      <Table<Cell>
        title={replayed(cells) ? "Changes in time" : "Changes in the median"}
        rows={grouped(cells, (cell) => baselineOf(cell)?.key ?? cell.key).flatMap(([, own]) => own)}
        rowClass={(cell) => cell.status}
        columns={[
          ...naming(cells),
          ...outcomes(cells),
          ...medians(cells),
          figures("Change, ms", (cell) => of(cell)?.times.missP50?.differenceMs, signed),
          intervals("Its interval", (cell) => of(cell)?.times.missP50?.ci95, signed),
          ratio("Ratio", "missP50"),
          ...(["mean", "p95", "p99"] as const).flatMap((time) => [
            spread(cells, time),
            ratio(`${SPREAD_NAMES[time]} ratio`, time),
          ]),
          { header: "Verdict", text: outcome },
          CAVEATS,
        ]}
        notes={[
          "Intervals are 95%, across rounds, for each cell alone. One that spans 0 shows no change.",
          ...comparison.runs.map(
            (run, n) => `Run ${n + 1} is ${run.id}. ${softwareNote(run.cells)}`,
          ),
          ...remarks(cells),
        ]}
      />
    </>
  );
}

function Differences({ comparison }: { comparison: Comparison }) {
  const { runs, changes, setup, environment } = comparison;
  const number = (id: string) => runs.findIndex((run) => run.id === id) + 1;
  const settings = changes
    .filter((each) => each.run !== each.baselineRun)
    .flatMap((each) =>
      Object.entries(each.settings).map(([key, [theirs, ours]]) => ({
        key,
        run: number(each.run),
        theirs: label(theirs),
        ours: label(ours),
      })),
    );
  const whole = Object.entries({ ...setup, ...environment }).flatMap(([key, values]) =>
    values
      .map((value, n) => ({ key, run: n + 1, theirs: label(values[0]), ours: label(value) }))
      .filter(({ ours, theirs }) => ours !== theirs),
  );
  const rows = [
    ...grouped(settings, (row) => JSON.stringify(row)).flatMap(([, same]) =>
      same.slice(0, 1).map((row) => ({ ...row, cells: String(same.length) })),
    ),
    ...whole.map((row) => ({ ...row, cells: "all" })),
  ];
  return (
    <Table
      title="Settings that differ"
      rows={rows}
      columns={[
        { header: "Setting", text: (row) => row.key },
        { header: "Baseline", text: (row) => row.theirs, prose: true },
        { header: "Changed to", text: (row) => row.ours, prose: true },
        { header: "In run", text: (row) => String(row.run), numeric: true },
        { header: "Cells", text: (row) => row.cells, numeric: true },
      ]}
    />
  );
}
