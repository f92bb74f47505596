/** The service ranks. The page only keeps the limits that were changed, in the URL. */

import { useAddress } from "../address";
import { api, byId, Refused } from "../api/client";
import type { Recommendation, ReportLimits } from "../api/schema";
import { keysOf } from "../launch/choices";
import { doubts, typed } from "../launch/typing";
import { limitKeys, REPORT } from "./ReportForm";

/** `first` is the ranking under the limits that the report was started with. */
export function useLimits(first: Recommendation | undefined) {
  const [params] = useAddress();
  const kind = api.useQuery("get", "/api/study-kinds").data?.find(({ name }) => name === REPORT);
  const keys = limitKeys(kind ? keysOf(kind.jsonSchema, { limits: first?.limits }) : []);
  const given = Object.entries(first?.limits ?? {}).flatMap(([name, original]) => {
    const text = params.get(name);
    return text && typed(text) !== original ? [[name, typed(text)] as const] : [];
  });
  const changed: Record<string, unknown> = Object.fromEntries(given);
  const limits = { ...first?.limits, ...changed } as ReportLimits;
  return { keys, changed, limits, isChanged: given.length > 0 };
}

export function useRanking(id: string, first: Recommendation) {
  const { keys, changed, limits, isChanged } = useLimits(first);
  const doubted = doubts(Object.values(changed)).length > 0;
  const again = api.useQuery(
    "post",
    "/api/studies/{id}/recommendation",
    { ...byId(id), body: limits },
    { enabled: isChanged && !doubted, placeholderData: (last) => last ?? first },
  );
  const error: unknown = isChanged && !doubted ? again.error : null;
  const refused = error instanceof Refused ? error.problems : [];
  const problemsOf = (name: string) => [
    ...doubts(changed[name]),
    ...refused.filter(({ path }) => path[0] === name).map(({ message }) => message),
  ];
  return {
    keys,
    changed,
    isChanged,
    problemsOf,
    error: refused.length ? null : error,
    busy: isChanged && again.isPlaceholderData,
    // Never one for other limits than those shown, except while the next is on its way.
    ranking: !isChanged ? first : doubted ? undefined : again.data,
  };
}
