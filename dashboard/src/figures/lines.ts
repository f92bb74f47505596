/** Series against a number or a date: sweeps, timelines, ramps and trends. */

import * as Plot from "@observablehq/plot";

import { brief, type Maybe } from "../format";
import type { Panel } from "./drawing";
import type { Look, Palette } from "./palette";

export interface Point {
  x: number | Date;
  /** An unknown value leaves a gap in the line. */
  y: Maybe;
  interval?: readonly number[] | null;
  /** What is wrong with this point. It is ringed. */
  trouble?: string;
  /** More about it, for its tooltip. */
  detail?: string;
}

export interface Series {
  look: Look;
  points: Point[];
}

interface Options {
  title?: string;
  x: Plot.ScaleOptions;
  y: Plot.ScaleOptions;
  format?: (value: Maybe) => string;
  marks?: Plot.Markish[];
  height?: number;
  /** A value to draw a dashed line at. */
  reference?: number;
}

export const MARGINS = { marginLeft: 58, marginRight: 24, marginTop: 30, marginBottom: 44 };
export const X_AXIS = { labelAnchor: "center", labelArrow: "none", labelOffset: 40 } as const;
export const Y_AXIS = { grid: true, labelArrow: "none", tickSize: 0 } as const;

export const stroked = (look: Look) => ({
  stroke: look.colour,
  strokeDasharray: look.dash,
  strokeWidth: 2.25,
});

export const tipped = (palette: Palette) => ({ fill: palette.paper, stroke: palette.muted });

/** Plot would write 1.000000 on a scale with one value. */
const numbered = (scale: Plot.ScaleOptions): Plot.ScaleOptions =>
  scale.type ? {} : { tickFormat: (tick: number) => tick.toLocaleString("en", DIGITS) };
const DIGITS = { maximumSignificantDigits: 6 };

export function lines(series: Series[], palette: Palette, options: Options): Panel {
  const { title, format = brief, height = 320 } = options;
  const known = series.flatMap(({ look, points }) =>
    points.filter((point) => point.y != null).map((point) => ({ ...point, name: look.name })),
  );
  const tip = (point: (typeof known)[number]) =>
    [`${point.name}: ${format(point.y)}`, point.detail, point.trouble].filter(Boolean).join("\n");
  // A logarithmic scale has no 0, so a whisker that reaches it runs to the scale's foot.
  const heights = known.flatMap(({ y, interval }) => [y ?? 0, ...(interval ?? [])]);
  const least = Math.min(...heights.filter((y) => y > 0));
  const log = options.y.type === "log" && Number.isFinite(least);
  const foot = log ? least / 1.5 : -Infinity;
  const marks = () =>
    series.flatMap(({ look, points }) => [
      Plot.ruleX(
        points.filter((point) => point.interval),
        {
          x: "x",
          y1: (point: Point) => Math.max(point.interval?.[0] ?? 0, foot),
          y2: (point: Point) => point.interval?.[1],
          stroke: look.colour,
          clip: true,
        },
      ),
      Plot.line(points, { x: "x", y: "y", ...stroked(look) }),
      // Where there are many, only those that no line reaches.
      Plot.dot(
        points.filter(
          (_, n) => points.length <= 40 || (points[n - 1]?.y ?? points[n + 1]?.y) == null,
        ),
        { x: "x", y: "y", fill: look.colour, r: 4, symbol: look.symbol },
      ),
    ]);
  const flat = known.every((point) => point.y === 0);
  return {
    title,
    plot: () => ({
      height,
      ...MARGINS,
      x: { ...X_AXIS, inset: 10, tickSpacing: 90, ...numbered(options.x), ...options.x },
      y: {
        ...Y_AXIS,
        zero: options.y.type !== "log",
        nice: !log,
        domain: log ? [foot, 1.2 * Math.max(...heights)] : flat ? [0, 1] : undefined,
        ...numbered(options.y),
        ...options.y,
      },
      marks: [
        options.marks,
        Plot.ruleY([options.reference], { stroke: palette.muted, strokeDasharray: "4 4" }),
        marks(),
        Plot.dot(
          known.filter((point) => point.trouble),
          { x: "x", y: "y", r: 9, stroke: palette.alarm, strokeWidth: 2 },
        ),
        Plot.tip(known, Plot.pointer({ x: "x", y: "y", title: tip, ...tipped(palette) })),
      ],
    }),
  };
}
