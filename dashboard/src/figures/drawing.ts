/** Lays plots out in panels under a legend, as one SVG: the same on the page and in a file. */

import * as Plot from "@observablehq/plot";

import { PALETTES, type Look, type Palette } from "./palette";

export interface Panel {
  title?: string;
  plot: (width: number) => Plot.PlotOptions & { height: number };
}

export interface Drawing {
  panels: Panel[];
  legend?: Look[];
  /** Panels stand side by side while each can have this width. */
  panelWidth?: number;
  /** Below this width the figure scrolls instead of shrinking. */
  minWidth?: number;
}

export type Draw = (palette: Palette) => Drawing;

export const FONT_SIZE = 13;
const FONT = "'Inter Variable', Inter, Helvetica, Arial, sans-serif";
const LINE = 22;
const GAP = 20;

/** Generous, since the font that shows an exported file is unknown. */
export const textWidth = (text: string) => text.length * FONT_SIZE * 0.57;

function element(tag: string, attributes: Record<string, string | number>, text?: string) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  if (text) node.textContent = text;
  return node;
}

export function wrapped(text: string, width: number): string[] {
  const lines = [""];
  for (const word of text.split(" ")) {
    const last = lines.pop() ?? "";
    if (last && textWidth(`${last} ${word}`) > width) lines.push(last, word);
    else lines.push(`${last} ${word}`.trim());
  }
  return lines;
}

class Sheet {
  readonly root = element("svg", { "font-family": FONT, "font-size": FONT_SIZE });
  private y = 0;

  constructor(
    private readonly width: number,
    private readonly palette: Palette,
  ) {
    this.root.setAttribute("color", palette.ink);
    this.root.setAttribute("fill", palette.ink);
  }

  paragraph(text: string, style: Record<string, string | number>) {
    for (const line of wrapped(text, this.width)) {
      this.root.append(element("text", { y: this.y + 15, ...style }, line));
      this.y += LINE;
    }
  }

  legend(entries: Look[]) {
    let x = 0;
    for (const look of entries) {
      const width = 32 + textWidth(look.name) + 14;
      if (x && x + width > this.width) [x, this.y] = [0, this.y + LINE];
      this.place(swatch(look), x, this.y);
      this.root.append(element("text", { x: x + 32, y: this.y + 15 }, look.name));
      x += width;
    }
    if (entries.length) this.y += LINE + 8;
  }

  panels({ panels, panelWidth = 420 }: Drawing) {
    const fit = Math.max(1, Math.floor((this.width + GAP) / (panelWidth + GAP)));
    const columns = Math.ceil(panels.length / Math.ceil(panels.length / fit));
    const width = Math.floor((this.width + GAP) / columns - GAP);
    for (let first = 0; first < panels.length; first += columns) {
      const row = panels.slice(first, first + columns);
      const titles = row.map(({ title }) => (title ? wrapped(title, width) : []));
      const top = this.y + LINE * Math.max(...titles.map((lines) => lines.length));
      const heights = row.map((panel, n) => {
        const x = n * (width + GAP);
        titles[n]?.forEach((line, k) => {
          const y = this.y + 15 + k * LINE;
          this.root.append(element("text", { x, y, "font-weight": 600 }, line));
        });
        const options = panel.plot(width);
        this.place(Plot.plot({ ...options, width }), x, top);
        return options.height;
      });
      this.y = top + Math.max(...heights) + 16;
    }
  }

  private place(plot: Element, x: number, y: number) {
    // Attributes survive programs that ignore CSS, such as SVG-to-PDF converters.
    plot.querySelector("style")?.remove();
    const attributes = { x, y, overflow: "visible", "font-family": FONT, "font-size": FONT_SIZE };
    for (const [name, value] of Object.entries(attributes)) plot.setAttribute(name, String(value));
    for (const group of plot.querySelectorAll("g[aria-label]")) group.removeAttribute("aria-label");
    this.root.append(plot);
  }

  finish(margin: number) {
    const [width, height] = [this.width + 2 * margin, this.y + 2 * margin];
    const box = { x: -margin, y: -margin, width, height };
    this.root.prepend(element("rect", { ...box, fill: this.palette.paper }));
    this.root.setAttribute("viewBox", Object.values(box).join(" "));
    this.root.setAttribute("width", String(width));
    this.root.setAttribute("height", String(height));
    return this.root;
  }
}

function swatch({ colour, dash, symbol }: Look) {
  const line = { stroke: colour, strokeWidth: dash ? 2.5 : 12, strokeDasharray: dash };
  return Plot.plot({
    width: 26,
    height: 20,
    margin: 0,
    axis: null,
    marks: [
      Plot.ruleY([0], line),
      symbol && Plot.dot([0], { frameAnchor: "middle", fill: colour, r: 4, symbol }),
    ],
  });
}

export function forPage(draw: Draw, palette: Palette, width: number): Element {
  const drawing = draw(palette);
  const sheet = new Sheet(Math.max(width, drawing.minWidth ?? 0), palette);
  sheet.legend(drawing.legend ?? []);
  sheet.panels(drawing);
  return sheet.finish(0);
}

/** Always on white, and with its notes: a caveat must follow the figure onto a slide. */
export function forFile(draw: Draw, title: string, notes: readonly string[]): string {
  const drawing = draw(PALETTES.light);
  const sheet = new Sheet(Math.max(1000, drawing.minWidth ?? 0), PALETTES.light);
  sheet.paragraph(title, { "font-size": 15, "font-weight": 600 });
  sheet.legend(drawing.legend ?? []);
  sheet.panels(drawing);
  for (const note of notes) sheet.paragraph(note, { fill: PALETTES.light.muted });
  return new XMLSerializer().serializeToString(sheet.finish(16));
}
