/** The figures that a view can show for each cell. */

import { useChoice } from "../address";
import type { CellResult } from "../api/schema";
import { brief, estimate, MISSING, ms, percent, whole, type Maybe } from "../format";

export interface Measure {
  id: string;
  name: string;
  unit: string;
  of: (cell: CellResult) => Maybe;
  format: (value: Maybe) => string;
  interval?: (cell: CellResult) => readonly number[] | null | undefined;
  higherIsBetter?: boolean;
  /** It varies so much between equal cells that its interval decides its digits. */
  rough?: boolean;
}

const time = (id: "p50" | "p95" | "p99" | "mean", name: string): Measure => ({
  id,
  name,
  unit: "ms",
  of: (cell) => cell.latencyMs[id],
  format: ms,
});

const measure = (
  id: string,
  name: string,
  of: Measure["of"],
  format: Measure["format"],
  unit = "",
): Measure => ({ id, name, of, format, unit });

const cpu = (id: string, name: string, node: string): Measure => ({
  ...measure(id, name, (cell) => cell.cpuMsPerQuery[node], brief, "ms"),
  interval: (cell) => cell.cpuMsPerQueryCi95[node],
  rough: true,
});

function resolverMegabytes(cell: CellResult) {
  const bytes = cell.peakResidentBytes.resolver;
  return bytes && bytes / 1e6;
}

const failures = (cell: CellResult) =>
  cell.status === "ok" && cell.queries ? cell.failed / cell.queries : null;

export const MEDIAN: Measure = {
  ...time("p50", "Median time"),
  interval: (cell) => cell.latencyMs.ci95,
};

/** Every query of the probe's is a miss. */
const misses = (cell: CellResult) => cell.load?.missLatencyMs ?? cell.latencyMs;

export const MISS: Measure = {
  ...measure("missP50", "Median time of a cache miss", (cell) => misses(cell).p50, ms, "ms"),
  interval: (cell) => misses(cell).ci95,
};

const MEAN = time("mean", "Mean time");
export const SPREAD = [MEAN, time("p95", "p95 time"), time("p99", "p99 time")];
export const TIMES = [MISS, MEDIAN, ...SPREAD];

export const HITS: Measure = {
  ...measure("hits", "Cache hits", (cell) => cell.load?.cacheHitRatio, percent),
  higherIsBetter: true,
};

export const replayed = (cells: readonly CellResult[]) => cells.some((cell) => cell.load);

/** The times to show first. The median of a whole replay is often a hit's, and shows no cost. */
export const headlines = (cells: readonly CellResult[]) =>
  known(replayed(cells) ? [MISS, ...SPREAD, HITS] : [MEDIAN, ...SPREAD], cells);

export const FALLBACKS = measure(
  "fallbacks",
  "Exchanges that fell back",
  (cell) => cell.upstream.fallbackShare,
  percent,
);

export const COSTS = [
  measure("bytes", "Bytes a query", (cell) => cell.upstream.bytesPerQuery, whole),
  measure("tcp", "Upstream exchanges over TCP", (cell) => cell.upstream.tcpShare, percent),
  measure("failed", "Failed queries", failures, percent),
  cpu("cpu", "Resolver CPU a query", "resolver"),
];

export const DETAILS = [
  measure("trips", "Round trips", (cell) => cell.upstream.roundTrips, brief),
  measure("packets", "Packets a query", (cell) => cell.upstream.packetsPerQuery, brief),
  cpu("serverCpu", "SLD server CPU a query", "sld"),
  measure("memory", "Resolver peak memory", resolverMegabytes, brief, "MB"),
];

export const LOAD = [
  measure(
    "rate",
    "Queries a second",
    (cell) => (cell.load?.ramp ? null : cell.load?.queriesPerSecond),
    brief,
  ),
  measure("ramp", "Highest rate", (cell) => cell.load?.ramp?.highestRate, whole, "a second"),
].map((each): Measure => ({ ...each, higherIsBetter: true }));

export const POPULATION = [
  measure("servers", "Servers contacted", (cell) => cell.load?.serversContacted, whole),
  {
    ...measure(
      "kept",
      "Exchanges on a kept connection",
      (cell) => cell.upstream.keptConnectionShare,
      percent,
    ),
    higherIsBetter: true,
  },
];

const megabytes = (bytes: Maybe) => bytes && bytes / 1e6;

function ofEnd(end: "resolver" | "servers", name: string): Measure[] {
  const parts = [
    ["product", name],
    ["sidecar", `${name}'s sidecar`],
  ] as const;
  return parts.flatMap(([part, title]) => {
    const share = (cell: CellResult) => cell.cost?.[end]?.[part];
    const time = (cell: CellResult) => share(cell)?.cpuMsPerQuery;
    const memory = (cell: CellResult) => megabytes(share(cell)?.peakResidentBytes);
    return [
      {
        ...measure(`${end}-${part}-cpu`, `${title}: CPU a query`, time, brief, "ms"),
        interval: (cell: CellResult) => share(cell)?.cpuMsPerQueryCi95,
        rough: true,
      },
      measure(`${end}-${part}-memory`, `${title}: peak memory`, memory, brief, "MB"),
    ];
  });
}

export const AT_RESOLVER = [
  ...ofEnd("resolver", "Resolver"),
  measure("cache", "Cache size", (cell) => megabytes(cell.cost?.cache.bytes), brief, "MB"),
  measure("evictions", "Cache evictions", (cell) => cell.cost?.cache.evictions, whole),
];

export const AT_SERVERS = [
  ...ofEnd("servers", "Server"),
  measure("open", "Most open connections", (cell) => cell.cost?.connections.peak, whole),
  measure("amplification", "Amplification", (cell) => cell.cost?.amplification?.worst, brief),
];

export const COSTLY = [
  measure("costlyCpu", "Resolver CPU a costly query", (cell) => cell.costly?.cpuMs, brief, "ms"),
  measure("costlyBytes", "Bytes a costly query", (cell) => cell.costly?.upstreamBytes, whole),
  measure("costlyChecks", "Verifications", (cell) => cell.costly?.verifications, brief),
  measure("before", "Others' p99 before", (cell) => cell.costly?.before?.p99Ms, ms, "ms"),
  measure("amid", "Others' p99 meanwhile", (cell) => cell.costly?.meanwhile?.p99Ms, ms, "ms"),
];

export const heading = ({ name, unit }: Measure) => (unit ? `${name}, ${unit}` : name);

export function shown(measure: Measure, cell: CellResult): string {
  const value = measure.of(cell);
  if (value == null) return MISSING;
  // A ramp that reached its limit found no ceiling.
  const bound = measure.id === "ramp" && !cell.load?.ramp?.saturated ? "≥ " : "";
  const text = measure.rough ? estimate(value, measure.interval?.(cell)) : measure.format(value);
  return `${bound}${text} ${measure.unit}`.trim();
}

export const known = (measures: Measure[], cells: readonly CellResult[]) =>
  measures.filter((each) => cells.some((cell) => each.of(cell) != null));

/** The measure in the URL, and what a `Select` needs to change it. */
export function useMeasure(cells: readonly CellResult[]) {
  const [first = MEDIAN, ...times] = headlines(cells);
  const ofAll = replayed(cells) ? [{ ...MEDIAN, name: "Median time, cache hits included" }] : [];
  const others = known(
    [
      ...times,
      ...ofAll,
      ...COSTS,
      FALLBACKS,
      ...DETAILS,
      ...POPULATION,
      ...LOAD,
      ...AT_RESOLVER,
      ...AT_SERVERS,
      ...COSTLY,
    ],
    cells,
  );
  const [value, onChange] = useChoice("measure", [first.id, ...others.map(({ id }) => id)]);
  const options = [first, ...others].map(({ id, name }) => [id, name] as const);
  const chosen = others.find(({ id }) => id === value) ?? first;
  return [chosen, { name: "Figure", value, options, onChange }] as const;
}
