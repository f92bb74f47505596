/** Okabe and Ito's colours and then Paul Tol's, for colour-blind eyes. Dashes and symbols repeat them. */

import type { Theme } from "../theme";
// In the order of the CLI's plots, so that a transport has one colour everywhere.
import TRANSPORTS from "./transports.json";

export interface Palette {
  ink: string;
  muted: string;
  paper: string;
  alarm: string;
  series: string[];
  /** From better than the baseline, through equal, to worse. */
  diverging: [string, string, string];
}

const HUES = ["#56B4E9", "#999999", "#D55E00", "#E69F00", "#CC79A7", "#009E73"];

export const PALETTES: Record<Theme, Palette> = {
  light: {
    ink: "#17202b",
    muted: "#566272",
    paper: "#ffffff",
    alarm: "#b00020",
    series: [
      "#0072B2",
      ...HUES,
      "#17202b",
      "#7B4FC9",
      "#882255",
      "#999933",
      "#44AA99",
      "#8C510A",
      "#332288",
    ],
    diverging: ["#5aa9e0", "#f1f3f6", "#f29a4a"],
  },
  dark: {
    ink: "#e7ecf2",
    muted: "#a0acbb",
    paper: "#171d26",
    alarm: "#ff8f9c",
    series: [
      "#2b83d6",
      ...HUES,
      "#F0E442",
      "#A583E8",
      "#E0608F",
      "#B5B53C",
      "#7FD6C5",
      "#C9965A",
      "#C3BDF5",
    ],
    diverging: ["#145a96", "#252d39", "#964509"],
  },
};

const DASHES = ["none", "7 3", "2 3", "none", "9 3 2 3", "5 5", "none", "12 4", "1 4"];
const SYMBOLS = ["circle", "square", "diamond", "triangle", "wye", "cross", "star"] as const;

/** The series that come first get the colours that differ most. */
const CONTRASTING = [0, 3, 6, 5, 4, 1, 2, 7, 8, 9, 10, 11, 12, 13];

/** More cannot be told apart in one panel. */
export const MAX_LINES = CONTRASTING.length;

export interface Look {
  name: string;
  colour: string;
  dash?: string;
  symbol?: (typeof SYMBOLS)[number];
}

/** A transport has the same look in every figure, and other series take those that are left. */
export function looks(names: readonly string[], palette: Palette): (name: string) => Look {
  const taken = names.map((name) => TRANSPORTS.indexOf(name));
  const free = CONTRASTING.filter((hue) => !taken.includes(hue));
  const others = names.filter((name) => !TRANSPORTS.includes(name));
  return (name) => {
    const [own, other] = [TRANSPORTS.indexOf(name), others.indexOf(name)];
    const [n, hue] = own < 0 ? [other, free[other % free.length] ?? 0] : [own, own];
    return {
      name,
      colour: palette.series[hue % MAX_LINES] ?? palette.ink,
      dash: DASHES[n % DASHES.length],
      symbol: SYMBOLS[n % SYMBOLS.length],
    };
  };
}
