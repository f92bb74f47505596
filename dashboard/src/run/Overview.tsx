import { useAddress } from "../address";
import { Select } from "../components/controls";
import { nameOf, valueOf, valuesOf, axesOf, caption, type Cell } from "./cells";
import { HeatMap } from "./HeatMap";
import {
  AttacksTable,
  BottleneckTable,
  PublishedTables,
  ResultsTable,
  ServersTable,
  ZoneChangesTables,
} from "./tables";

interface Baseline {
  id: string;
  name: string;
  of: (cell: Cell) => Cell | undefined;
}

/** For each value on an axis, every cell's counterpart there; then each single cell. */
function baselines(all: Cell[]): Baseline[] {
  const axes = axesOf(all);
  const counterparts = axes.flatMap((axis) => {
    const rest = axes.filter((other) => other !== axis);
    return valuesOf(all, axis).map((value): Baseline => {
      const own = all.filter((cell) => valueOf(cell, axis) === value);
      const others = new Map(own.map((cell) => [caption(cell, rest), cell]));
      return {
        id: `${axis}=${value}`,
        name: `the same cell with ${axis} ${value}`,
        of: (cell) => others.get(caption(cell, rest)),
      };
    });
  });
  const sound = all.filter((cell) => cell.status === "ok");
  // The first is the default, so one whose queries all failed must not be.
  sound.sort((a, b) => Number(a.latencyMs.mean == null) - Number(b.latencyMs.mean == null));
  const single = sound.map((cell) => ({ id: cell.id, name: nameOf(cell), of: () => cell }));
  return axes.length > 1 ? [...single, ...counterparts] : single;
}

export function Overview({ all, cells, rounds }: { all: Cell[]; cells: Cell[]; rounds: number }) {
  const [params, change] = useAddress();
  const choices = baselines(all);
  const baseline = choices.find(({ id }) => id === params.get("baseline")) ?? choices[0];
  return (
    <>
      <HeatMap
        cells={cells}
        baselineOf={(cell) => baseline?.of(cell)}
        baseline={baseline?.name ?? "missing, since no cell is sound"}
        chooser={
          baseline && (
            <Select
              name="Baseline"
              value={baseline.id}
              options={choices.map(({ id, name }) => [id, name])}
              onChange={(id) => change({ baseline: id })}
            />
          )
        }
      />
      <ResultsTable cells={cells} rounds={rounds} />
      <AttacksTable cells={cells} />
      <BottleneckTable cells={cells} />
      <ZoneChangesTables cells={cells} />
      <ServersTable cells={cells} />
      <PublishedTables cells={cells} />
    </>
  );
}
