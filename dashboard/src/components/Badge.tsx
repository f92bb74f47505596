/** A state, told by its word and sign as well as its colour. */

import { isActive, useReachable } from "../api/client";

const LOOKS: Record<string, [tone: string, sign: string]> = {
  done: ["good", "✓"],
  ok: ["good", "✓"],
  passed: ["good", "✓"],
  running: ["busy", "●"],
  failed: ["bad", "✕"],
  invalid: ["bad", "✕"],
  error: ["bad", "✕"],
  damaged: ["bad", "✕"],
  regressed: ["bad", "✕"],
  unsupported: ["plain", "∅"],
  modelled: ["modelled", "≈"],
  insecure: ["warn", "!"],
  forgeable: ["warn", "!"],
  unknown: ["warn", "?"],
};

export function Badge({ kind, text = kind }: { kind: string; text?: string }) {
  const stale = !useReachable() && isActive(kind);
  const [tone, sign] = (stale ? "unknown" : kind)
    .split(" ")
    .map((word) => LOOKS[word])
    .find(Boolean) ?? ["plain", ""];
  return (
    <span className={`badge ${tone}`}>
      {sign && <span aria-hidden>{sign}</span>}
      {stale ? "unknown" : text}
    </span>
  );
}
