/** Queries as packet sequences, side by side on one time axis. */

import * as Plot from "@observablehq/plot";

import type { PacketSequence, Arrow } from "../api/schema";
import { FONT_SIZE, textWidth, wrapped, type Draw } from "../figures/drawing";
import { tipped } from "../figures/lines";
import type { Look, Palette } from "../figures/palette";
import { bytes, ms } from "../format";
import { sum } from "../lists";

const LINE = FONT_SIZE + 3;
const MARGIN = 30;
const [LEFT, RIGHT, INSET] = [44, 20, 8];
/** Between two nodes: with room for labels, and the least that their names need. */
const [LANE, NARROWEST_LANE] = [200, 54];

export const dropped = (packet: Arrow) => packet.fate !== "delivered";

function lookOf(packet: Arrow, palette: Palette): Look {
  const hue = (n: number) => palette.series[n] ?? palette.ink;
  if (dropped(packet)) return { name: "dropped", colour: palette.alarm, dash: "2 3" };
  if (packet.kind === "truncated") return { name: "truncated", colour: hue(4), dash: "7 3" };
  if (packet.kind.includes("fragment")) return { name: "fragments", colour: hue(1), dash: "12 3" };
  if (packet.kind === "handshake") return { name: "TCP handshake", colour: hue(6), dash: "3 3" };
  if (packet.kind === "ack" || packet.kind === "close") {
    return { name: "ACK or close", colour: hue(2), dash: "1 3" };
  }
  if (packet.protocol === "tcp") return { name: "TCP data", colour: hue(0), dash: "none" };
  return { name: packet.protocol === "udp" ? "UDP" : "other", colour: palette.ink, dash: "none" };
}

type Burst = [Arrow, ...Arrow[]];

/** Later parts of an answer belong with its first. */
const KINDS: Partial<Record<Arrow["kind"], string>> = {
  segment: "answer",
  "ip-fragment": "answer",
};

/** Packets that leave together share a label, or a large answer would be unreadable. */
function bursts(packets: Arrow[], within: number): Burst[] {
  const all: Burst[] = [];
  const open = new Map<string, Burst>();
  for (const packet of packets) {
    const { src, dst, fate, retry, protocol, kind } = packet;
    if (["ack", "close"].includes(kind) && !dropped(packet)) continue;
    // What follows a packet from the other end is another flight, however soon it comes.
    for (const [key, [first]] of open) if (first.src === dst && first.dst === src) open.delete(key);
    const family = [src, dst, fate, retry, protocol, KINDS[kind] ?? kind].join();
    const burst = open.get(family);
    if (burst && packet.sentMs - (burst.at(-1)?.sentMs ?? 0) <= within) {
      burst.push(packet);
    } else {
      const begun: Burst = [packet];
      open.set(family, begun);
      all.push(begun);
    }
  }
  return all;
}

function subject(burst: Burst): string {
  const [{ kind, label }] = burst;
  const name = kind === "query" ? label.replace(/ .*/, " query") : label;
  if (burst.length === 1) return name;
  if (kind === "fragment") return `${burst.length} fragments`;
  if (kind === "fragment-request") return `${burst.length} fragment requests`;
  if (kind === "answer") return `${name.replace(/, first .*/, "")} in ${burst.length} packets`;
  return `${name} ×${burst.length}`;
}

function described(burst: Burst): string {
  const [first] = burst;
  const size = first.kind === "handshake" ? "" : `, ${bytes(sum(burst.map((p) => p.bytes)))}`;
  const fate = dropped(first) ? ` ✕ ${first.fate}` : "";
  return `${first.retry ? "retry: " : ""}${subject(burst)}${size}${fate}`;
}

const flight = (packet: Arrow) => (packet.deliveredMs ?? packet.sentMs) - packet.sentMs;

/**
 * In pixels. Each is wrapped and moved to lie within the plot, and then pushed down until it clears
 * those before it.
 */
function labels(sequence: PacketSequence, pixelsPerMs: number, width: number) {
  const lane = (width - LEFT - RIGHT - 2 * INSET) / Math.max(sequence.nodes.length - 1, 1);
  const wanted = bursts(sequence.packets, LINE / pixelsPerMs).map((burst) => {
    const [first] = burst;
    const [from, to] = [sequence.nodes.indexOf(first.src), sequence.nodes.indexOf(first.dst)];
    const middle = Math.max(from, to) - 0.5;
    const time = first.sentMs + (flight(first) * (middle - from)) / (to - from);
    const lines = wrapped(described(burst), Math.min(Math.max(lane, LANE), width - LEFT));
    const half = Math.max(...lines.map(textWidth)) / 2;
    const x = Math.min(Math.max(LEFT + INSET + middle * lane, LEFT + half), width - half);
    const height = LINE * lines.length;
    const top = Math.max(time * pixelsPerMs - height - 1, 0);
    const node = (x - LEFT - INSET) / lane;
    return { x, node, half, top, height, text: lines.join("\n"), alarm: dropped(first) };
  });
  wanted.sort((a, b) => a.top - b.top);
  wanted.forEach((label, n) => {
    const met = wanted
      .slice(0, n)
      .filter(({ x, half }) => Math.abs(x - label.x) < half + label.half);
    label.top = Math.max(label.top, ...met.map(({ top, height }) => top + height));
  });
  return wanted;
}

export const drawSequences =
  (sequences: { title: string; sequence: PacketSequence }[]): Draw =>
  (palette) => {
    const packets = sequences.flatMap(({ sequence }) => sequence.packets);
    const times = sequences.map(({ sequence }) => sequence.query.latencyMs ?? 0);
    const end = Math.max(...packets.map((p) => p.deliveredMs ?? p.sentMs), ...times) * 1.03 || 1;
    const labelled = Math.max(
      ...sequences.map(({ sequence }) => bursts(sequence.packets, (LINE * end) / 500).length),
    );
    const flights = end / (Math.max(...packets.map(flight)) || end);
    const scale = Math.min(2400, Math.max(480, 36 * labelled, 36 * Math.min(flights, 40))) / end;
    const depthAt = (width: number) =>
      sequences
        .flatMap(({ sequence }) => labels(sequence, scale, width))
        .reduce((depth, { top, height }) => Math.max(depth, top + height), end * scale);
    const look = (packet: Arrow) => lookOf(packet, palette);
    const legend = [
      ...new Map(packets.map((packet) => [look(packet).name, look(packet)])).values(),
    ];
    const lanes = Math.max(...sequences.map(({ sequence }) => sequence.nodes.length)) - 1;
    const widthWith = (lane: number) => LEFT + RIGHT + 2 * INSET + lane * lanes;
    return {
      legend,
      panelWidth: widthWith(LANE),
      minWidth: widthWith(NARROWEST_LANE),
      panels: sequences.map(({ title, sequence }) => {
        const x = (node: string) => sequence.nodes.indexOf(node);
        // A dropped packet is drawn halfway, level: it has no arrival time to slope towards.
        const arrow = {
          x1: (p: Arrow) => x(p.src),
          x2: (p: Arrow) => (dropped(p) ? (x(p.src) + x(p.dst)) / 2 : x(p.dst)),
          y1: "sentMs",
          y2: (p: Arrow) => p.deliveredMs ?? p.sentMs,
        };
        const tip = (p: Arrow) => `${p.label}\n${p.bytes} bytes, sent at ${ms(p.sentMs)} ms`;
        return {
          title,
          plot: (width) => ({
            height: depthAt(width) + 2 * MARGIN,
            marginTop: MARGIN,
            marginBottom: MARGIN,
            marginLeft: LEFT,
            marginRight: RIGHT,
            x: {
              axis: "top",
              label: null,
              inset: INSET,
              domain: [0, sequence.nodes.length - 1],
              ticks: sequence.nodes.map(x),
              tickFormat: (at: number) => sequence.nodes[at],
            },
            y: { label: "ms", labelArrow: "none", grid: true, domain: [depthAt(width) / scale, 0] },
            color: { type: "identity" },
            marks: [
              Plot.ruleX(sequence.nodes.map(x), { stroke: palette.muted, strokeWidth: 1.5 }),
              legend.map(({ name, colour, dash }) =>
                Plot.link(
                  sequence.packets.filter((packet) => look(packet).name === name),
                  {
                    ...arrow,
                    stroke: colour,
                    strokeDasharray: dash,
                    strokeWidth: 1.75,
                    markerEnd: name === "dropped" ? "dot" : "arrow",
                  },
                ),
              ),
              Plot.text(labels(sequence, scale, width), {
                x: "node",
                y: ({ top, height }: { top: number; height: number }) => (top + height / 2) / scale,
                lineHeight: LINE / (FONT_SIZE - 1),
                text: "text",
                fill: ({ alarm }: { alarm: boolean }) => (alarm ? palette.alarm : palette.ink),
                stroke: palette.paper,
                strokeWidth: 8,
                fontSize: FONT_SIZE - 1,
              }),
              Plot.tip(
                sequence.packets,
                Plot.pointer({ x: arrow.x1, y: "sentMs", title: tip, ...tipped(palette) }),
              ),
            ],
          }),
        };
      }),
    };
  };
