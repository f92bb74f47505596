import type { Upload } from "../api/schema";
import { label } from "../format";
import type { Draft } from "../launch/draft";
import type { Path } from "../launch/paths";
import { nameOf } from "../uploads/names";

/** An upload goes by its name or, once it is deleted, by the start of its id. */
export function optionsInWords(options: Record<string, unknown>, uploads: Upload[] = []) {
  const shown = (value: unknown) => {
    const upload = uploads.find(({ reference }) => reference === value);
    return upload ? nameOf(upload) : label(value).replace(/^(store:\w{8})\w+$/, "$1…");
  };
  const pairs = Object.entries(options).map(([key, value]) => `${key}: ${shown(value)}`);
  return pairs.join(" · ") || "With the default options";
}

const MODELLED = "modelled";

/**
 * A study covers the algorithms that are ticked, or with none ticked, the usual ones and any that
 * is defined. So `modelled` is ticked while it is defined, and unticking it clears its fields.
 */
export function withOption(last: Draft, path: Path, value: unknown): Draft {
  const ticked = (draft: Draft) => (draft.get(["algorithm"]) ?? []) as string[];
  const draft = last.with(path, value);
  const chosen = ticked(draft);
  const named = [...chosen, ...Object.values(draft.value ?? {})].includes(MODELLED);
  if (!draft.get([MODELLED]) || named || chosen.includes("all")) return draft;
  if (ticked(last).includes(MODELLED)) return draft.with([MODELLED], undefined);
  return chosen.length ? draft.with(["algorithm"], [...chosen, MODELLED]) : draft;
}
