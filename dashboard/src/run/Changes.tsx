import { useAddress } from "../address";
import type { Change, Comparison } from "../api/schema";
import { Select } from "../components/controls";
import { figures, Table } from "../components/Table";
import { fixed, label, signed } from "../format";
import { grouped } from "../lists";
import { cellKey, nameOf, type Cell } from "./cells";
import { CAVEATS, intervals, MEDIANS, naming, OUTCOMES } from "./columns";
import { HeatMap } from "./HeatMap";
import { remarks } from "./tables";

function verdict({ ci95, differenceMs }: Change): string {
  if (differenceMs === null) return "";
  if (!ci95) return "no interval";
  return ci95[0] > 0 ? "slower" : ci95[1] < 0 ? "faster" : "no clear change";
}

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
    return own ? verdict(own) : bases.has(cell.key) ? "baseline" : "no counterpart";
  };
  const only = bases.size === 1 ? byKey.get([...bases].join()) : undefined;
  const first = all.filter((cell) => cell.run === comparison.runs[0]?.id && cell.status === "ok");
  return (
    <>
      {changes.size === 0 && (
        <p className="notice warn">
          These runs have no cell in common. Choose one as the baseline.
        </p>
      )}
      {changes.size > 0 && <Differences comparison={comparison} />}
      <HeatMap
        cells={cells}
        baselineOf={baselineOf}
        baseline={only ? nameOf(only) : "the same cell in run 1"}
        chooser={
          <Select
            name="Baseline"
            value={params.get("baseline") ?? ""}
            options={[
              ["", "the same cell in run 1"],
              ...first.map((cell) => [cell.id, nameOf(cell)] as const),
            ]}
            onChange={(id) => change({ baseline: id || null })}
          />
        }
      />
      <Table<Cell>
        title="Changes in the median"
        rows={grouped(cells, (cell) => baselineOf(cell)?.key ?? cell.key).flatMap(([, own]) => own)}
        rowClass={(cell) => cell.status}
        columns={[
          ...naming(cells),
          ...OUTCOMES,
          ...MEDIANS,
          figures("Change, ms", (cell) => of(cell)?.differenceMs, signed),
          intervals("Its interval", (cell) => of(cell)?.ci95, signed),
          figures(
            "Ratio",
            (cell) => of(cell)?.ratio,
            (ratio) => fixed(ratio, 2),
          ),
          { header: "Verdict", text: outcome },
          CAVEATS,
        ]}
        notes={[
          "Intervals are 95%, across rounds, for each cell alone. One that spans 0 shows no change.",
          ...comparison.runs.map((run, n) => `Run ${n + 1} is ${run.id}.`),
          ...remarks(cells),
        ]}
      />
    </>
  );
}

function Differences({ comparison: { runs, changes, environment } }: { comparison: Comparison }) {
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
  const machines = Object.entries(environment).flatMap(([key, values]) =>
    values
      .map((value, n) => ({ key, run: n + 1, theirs: label(values[0]), ours: label(value) }))
      .filter(({ ours, theirs }) => ours !== theirs),
  );
  const rows = [
    ...grouped(settings, (row) => JSON.stringify(row)).flatMap(([, same]) =>
      same.slice(0, 1).map((row) => ({ ...row, cells: String(same.length) })),
    ),
    ...machines.map((row) => ({ ...row, cells: "all" })),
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
