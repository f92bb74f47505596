import { createContext, use, useEffect, useRef, useState, type ReactNode } from "react";

import { Card, Scrolling } from "../components/Card";
import { download, fileName } from "../download";
import { useTheme } from "../theme";
import { forFile, forPage, type Draw } from "./drawing";
import { PALETTES } from "./palette";
import { png, printAlone } from "./saving";

/** Where the figures below it come from. An exported one says so. */
export const Source = createContext<string[]>([]);

interface Props {
  title: string;
  draw: Draw;
  notes?: readonly string[];
  controls?: ReactNode;
  /** Shown on the page in place of the drawing, which is then only for export. */
  children?: ReactNode;
}

export function SaveButtons({ title, svg }: { title: string; svg: () => string }) {
  const formats = {
    SVG: () => download(title, "svg", "image/svg+xml", svg()),
    PNG: async () => download(title, "png", "image/png", await png(svg())),
    "Print to PDF": () => printAlone(svg(), fileName(title)),
  };
  return Object.entries(formats).map(([name, save]) => (
    <button key={name} className="small" onClick={() => void save()}>
      {name}
    </button>
  ));
}

export function Figure({ title, draw, notes = [], controls, children }: Props) {
  const sources = use(Source);
  const svg = () => forFile(draw, title, [...notes, ...sources]);
  return (
    <Card title={title} notes={notes} actions={<SaveButtons title={title} svg={svg} />}>
      {controls && <div className="controls">{controls}</div>}
      {children ?? (
        <Scrolling name={title}>
          <Canvas title={title} draw={draw} />
        </Scrolling>
      )}
    </Card>
  );
}

function Canvas({ title, draw }: { title: string; draw: Draw }) {
  const holder = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const theme = useTheme();
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (holder.current) observer.observe(holder.current);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (width) holder.current?.replaceChildren(forPage(draw, PALETTES[theme], Math.floor(width)));
  }, [draw, theme, width]);
  return <div className="canvas" ref={holder} role="img" aria-label={title} />;
}
