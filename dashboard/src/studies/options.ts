import { useNavigate } from "react-router-dom";

import { studyPage } from "../address";
import { api, Refused } from "../api/client";
import type { StudySummary } from "../api/schema";
import { label } from "../format";
import type { Draft } from "../launch/draft";
import { isMapping, type Path } from "../launch/paths";

/** Queues a study, and opens its page. */
export function useLaunch() {
  const navigate = useNavigate();
  const launch = api.useMutation("post", "/api/study-kinds/{kind}", {
    onSuccess: ({ id }) => navigate(studyPage(id)),
  });
  const error: unknown = launch.error;
  return {
    start: (kind: string, body: Record<string, unknown>) =>
      launch.mutateAsync({ params: { path: { kind } }, body }),
    reset: launch.reset,
    error,
    problems: error instanceof Refused ? error.problems : [],
  };
}

/** An upload goes by the name that it had when the study was started. */
export function optionsInWords({ options, inputNames }: StudySummary) {
  const pairs = (section: Record<string, unknown>): string[] =>
    Object.entries(section).flatMap(([key, value]) =>
      isMapping(value)
        ? pairs(value).map((pair) => `${key}.${pair}`)
        : [`${key}: ${inputNames[label(value)] ?? label(value)}`],
    );
  return pairs(options).join(" · ") || "With the default options";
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
