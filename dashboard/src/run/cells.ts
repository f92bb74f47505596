/** How a cell is named, and what must be said beside its figures. */

import type { CellResult, Release, Result } from "../api/schema";
import { count, label, MISSING, percent, whole } from "../format";
import { distinct, sum } from "../lists";

/** A cell that knows its run, so that those of several can share a view. */
export type Cell = CellResult & { run: string; key: string };

/** The axis that a comparison adds. */
const RUN_AXIS = "run";

export const cellKey = (run: string, cell: string) => `${run}/${cell}`;

export const cellsOf = (result: Result): Cell[] =>
  result.cells.map((cell) => ({
    ...cell,
    run: result.id,
    key: cellKey(result.id, cell.id),
  }));

/** With the run's number as one more axis. An axis of the scenario's own keeps its values. */
export const numbered = (result: Result, number: number): Cell[] =>
  cellsOf(result).map((cell) => {
    const { [RUN_AXIS]: own, ...settings } = cell.settings;
    if (own !== undefined) settings[`matrix.${RUN_AXIS}`] = own;
    return { ...cell, settings: { ...settings, [RUN_AXIS]: String(number) } };
  });

const ENDS = {
  done: "",
  queued: ", unfinished",
  running: ", unfinished",
  failed: ", failed",
  cancelled: ", cancelled",
};

export const provenance = ({ id, rounds, state, shipped }: Result) =>
  `pqdns run ${id}, ${count(rounds, "round")}${ENDS[state]}.` +
  (shipped ? ` A shipped result, ${shipped.origin}.` : "");

type Named = Pick<CellResult, "id" | "settings"> & { modelled?: string[] };

export const axesOf = (cells: readonly Named[]) =>
  distinct(cells.flatMap((cell) => Object.keys(cell.settings)));

export const marked = (algorithm: string, modelled: readonly string[] = []) =>
  algorithm !== "modelled" && modelled.includes(algorithm) ? `${algorithm} (modelled)` : algorithm;

export const valueOf = (cell: Named, axis: string | undefined) =>
  axis === undefined ? "" : marked(label(cell.settings[axis]), cell.modelled);

export const valuesOf = (cells: readonly Named[], axis: string | undefined) =>
  distinct(cells.map((cell) => valueOf(cell, axis)));

/** Values that say nothing without their axis. */
const VAGUE = /^(\d|(true|false|none|any|strict|auto|default|ample|unlimited|both)$)/;

function keyed(axis: string, value: string): string {
  if (axis.endsWith(".software"))
    return `${value} ${axis.startsWith("resolver") ? "resolver" : "servers"}`;
  return VAGUE.test(value) ? `${axis} ${value}` : value;
}

/** The cell's values on these axes. A bare number or product means little without its key. */
export const caption = (cell: Named, axes = Object.keys(cell.settings)) =>
  axes
    .filter((axis) => cell.settings[axis] != null)
    .map((axis) => keyed(axis, valueOf(cell, axis)))
    .join(", ");

/** Its value on one axis, for a legend or a heading. */
export const along = (cell: Named, axis: string | null | undefined) =>
  axis ? caption(cell, [axis]) || MISSING : "";

export const nameOf = (cell: Named) => caption(cell) || cell.id;

/** The axis that colour shows. */
export const seriesAxis = (axes: readonly string[]) =>
  [RUN_AXIS, "transport"].find((axis) => axes.includes(axis)) ?? axes.at(-1);

export const PROTECTS = { none: "nothing", keys: "keys only", all: "all data" };

export const PROTECTS_NOTE =
  "“Protects” is what holds against a quantum computer, which forges classical keys.";

export const protects = ({ protection, protectedShare }: CellResult) =>
  protection
    ? PROTECTS[protection] + (protectedShare ? ` of ${percent(protectedShare)} of domains` : "")
    : MISSING;

function weakness({ secure, protection, protectedShare }: CellResult): string[] {
  if (!secure) return ["insecure"];
  if (protection === "none") return ["forgeable"];
  if (protection === "keys") return ["data forgeable"];
  return protectedShare ? ["partly forgeable"] : [];
}

export function badges(cell: CellResult): string[] {
  const marks = cell.status === "ok" ? weakness(cell) : [cell.status];
  if (cell.modelled.length) marks.push("modelled");
  if (cell.modelledNetwork.length) marks.push(`modelled ${cell.modelledNetwork.join(" and ")}`);
  return marks;
}

const released = ({ name, version }: Release) => (version ? `${name} ${version}` : name);

export const resolverOf = (cell: CellResult) => released(cell.software.resolver);

export const serversOf = (cell: CellResult) =>
  distinct(Object.values(cell.software.serversByZone).map(released));

/** What these cells ran, whether or not an axis says so. */
export const softwareNote = (cells: readonly CellResult[]) =>
  `Resolver: ${distinct(cells.map(resolverOf)).join(", ")}. ` +
  `Servers: ${distinct(cells.flatMap(serversOf)).join(", ")}.`;

export const CAUSES = [
  ["scenario", "by the scenario"],
  ["overload", "by overload"],
  ["testbed", "by the testbed"],
  ["unexplained", "unexplained"],
] as const;

/** Such as "3 by overload, 1 by the scenario". */
export const causes = ({ failedBy }: CellResult) =>
  CAUSES.flatMap(([cause, words]) =>
    failedBy?.[cause] ? `${whole(failedBy[cause])} ${words}` : [],
  ).join(", ");

export const failed = (cell: CellResult, verb = "") =>
  [`${whole(cell.failed)} of ${whole(cell.queries)}${verb}`, causes(cell)]
    .filter(Boolean)
    .join(": ");

export const fellBack = ({ upstream: { fallbackShare } }: CellResult) =>
  fallbackShare ? `${percent(fallbackShare)} fell back` : "";

/** A name with what must not be parted from its transport's. */
export const withFallbacks = (cell: CellResult, name = nameOf(cell)) =>
  fellBack(cell) ? `${name} (${fellBack(cell)})` : name;

function dropped({ drops }: CellResult): string {
  const total = sum(Object.values(drops));
  const nodes = Object.keys(drops).join(", ");
  return total ? `overloaded ${nodes} dropped ${count(total, "packet")}` : "";
}

/** What makes a sound cell's time less than the whole story. */
export function warnings(cell: CellResult): string[] {
  if (cell.status !== "ok") return [];
  const ramp = cell.load?.ramp;
  const busy = cell.notes.some((note) => note.startsWith("the machine was busy"));
  return [
    ...[fellBack(cell), cell.failed ? failed(cell, " failed") : "", dropped(cell)].filter(Boolean),
    ...(cell.forgedAccepted
      ? [`${whole(cell.forgedAccepted)} of ${whole(cell.queries)} forged`]
      : []),
    ...(busy ? ["busy machine"] : []),
    ...(ramp?.highestRate != null && !ramp.saturated ? ["no ceiling found"] : []),
  ];
}

export const caveats = (cell: CellResult) => [...badges(cell), ...warnings(cell)];

/** A line for each caveat, naming its cells, for figures with no room beside each. */
export function caveatNotes(cells: readonly CellResult[]): string[] {
  return distinct(cells.flatMap(caveats)).map((caveat) => {
    const names = cells.filter((cell) => caveats(cell).includes(caveat)).map(nameOf);
    const all = names.length === cells.length && cells.length > 1;
    const which = all ? "every cell" : names.join("; ");
    return `${caveat.charAt(0).toUpperCase()}${caveat.slice(1)}: ${which}.`;
  });
}
