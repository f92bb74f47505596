/** The command line's plots, laid out for a slide or a paper. */

import { useQuery } from "@tanstack/react-query";

import { useChoice } from "../address";
import { http, link } from "../api/client";
import { Card, Scrolling } from "../components/Card";
import { Copy, Select } from "../components/controls";
import { Loaded } from "../components/States";
import { svgAddress } from "../figures/saving";
import { label } from "../format";
import { distinct } from "../lists";
import { axesOf, type Cell } from "./cells";
import { replayed } from "./measures";
import { hasPayers } from "./WhoPays";

const KINDS = {
  auto: "The usual one",
  bars: "Median times, as bars",
  cdf: "Distribution of times",
  percentiles: "The tail, by percentile",
  bytes: "Bytes a query",
  sweep: "Along an axis of numbers",
  timeline: "Over time",
  "who-pays": "Who pays",
  ramp: "Answers as the load rises",
  attacks: "The adversary's attacks",
};
type Kind = keyof typeof KINDS;

const SIZES = [
  ["auto", "As large as it needs"],
  ["slide", "A slide, 16:9"],
  ["paper", "A paper's full width"],
  ["column", "One column of a paper"],
] as const;

/** As the service spells a cell's value. */
const spelt = (cell: Cell, axis: string) =>
  cell.settings[axis] == null ? "-" : label(cell.settings[axis]);

const quoted = (word: string) =>
  /^[\w.,:=%/+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

interface Props {
  id: string;
  all: Cell[];
  /** Those that the filters keep. */
  cells: Cell[];
  swept: boolean;
}

export function Plots({ id, all, cells, swept }: Props) {
  const possible: Partial<Record<Kind, boolean>> = {
    sweep: swept,
    timeline: replayed(cells),
    "who-pays": hasPayers(cells),
    ramp: cells.some((cell) => cell.load?.ramp),
    attacks: cells.some((cell) => cell.attacks.length),
  };
  const kinds = (Object.keys(KINDS) as Kind[]).filter((kind) => possible[kind] ?? true);
  const values = (own: Cell[], axis: string) => distinct(own.map((cell) => spelt(cell, axis)));
  const varied = axesOf(cells).filter((axis) => values(cells, axis).length > 1);
  const only = axesOf(all)
    .filter((axis) => !varied.includes(axis) && values(all, axis).length > 1)
    .map((axis) => `${axis}=${values(cells, axis).join()}`);
  const [plot, setPlot] = useChoice<Kind>("plot", ["auto", ...kinds]);
  const [size, setSize] = useChoice("size", ["auto", ...SIZES.map(([each]) => each)]);
  const [colour, setColour] = useChoice("colour", ["", ...varied]);
  const query = { format: "svg", plot, size, only, colour: colour || undefined } as const;
  const preview = useQuery({
    queryKey: ["plot", id, query],
    queryFn: async ({ signal }) => {
      const how = { params: { path: { id }, query }, parseAs: "text", signal } as const;
      return (await http.GET("/api/runs/{id}/export", how)).data ?? "";
    },
    refetchOnWindowFocus: false,
  });
  const chosen = [
    ...Object.entries({ plot, size, colour }).filter(([, value]) => value && value !== "auto"),
    ...only.map((each): [string, string] => ["only", each]),
  ];
  const downloads = ["pdf", "png", "svg"].map((format) => (
    <a
      key={format}
      className="button small"
      href={link("/api/runs/{id}/export", { id }, [["format", format], ...chosen])}
      download
    >
      {format.toUpperCase()}
    </a>
  ));
  const words = [id, ...chosen.flatMap(([key, value]) => [`--${key}`, value])].map(quoted);
  return (
    <Card title="A figure for a slide or a paper" actions={!preview.isError && downloads}>
      <div className="controls">
        <Select
          name="Plot"
          value={plot}
          options={kinds.map((kind) => [kind, KINDS[kind]])}
          onChange={setPlot}
        />
        <Select name="Size" value={size} options={SIZES} onChange={setSize} />
        {varied.length > 1 && (
          <Select
            name="Colour shows"
            value={colour}
            options={[["", "the usual axis"], ...varied]}
            onChange={setColour}
          />
        )}
      </div>
      <Loaded query={preview}>
        {(svg) => (
          <Scrolling name="The figure">
            <img
              src={svgAddress(svg)}
              alt={`${KINDS[plot]}. The Overview tab has its figures as a table.`}
              style={size === "column" ? { minWidth: 0, maxWidth: "28rem" } : undefined}
            />
          </Scrolling>
        )}
      </Loaded>
      <Copy name="The command" text={`pqdns export ${words.join(" ")} -o figure.pdf`} />
    </Card>
  );
}
