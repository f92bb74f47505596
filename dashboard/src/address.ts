/** View state lives in the URL, so that every view can be linked to and survives a reload. */

import { useSearchParams } from "react-router-dom";

type Changes = Record<string, string | readonly string[] | null>;

export function useAddress() {
  const [params, setParams] = useSearchParams();
  const change = (changes: Changes) => {
    // From the address bar, which is ahead of `params` until the next render.
    const next = new URLSearchParams(location.search);
    for (const [key, value] of Object.entries(changes)) {
      next.delete(key);
      for (const each of [value ?? []].flat()) next.append(key, each);
    }
    setParams(next, { replace: true, preventScrollReset: true });
  };
  return [params, change] as const;
}

/** One of `choices`. A value that is absent or not among them gives the first. */
export function useChoice<T extends string>(key: string, choices: readonly [T, ...T[]]) {
  const [params, change] = useAddress();
  const chosen = choices.find((choice) => choice === params.get(key)) ?? choices[0];
  return [chosen, (value: string) => change({ [key]: value })] as const;
}

export const runPage = (run: string) => `/runs/${encodeURIComponent(run)}`;

export const cellPage = (run: string, cell: string) =>
  `${runPage(run)}/cells/${encodeURIComponent(cell)}`;

export const studyPage = (study: string) => `/studies/${encodeURIComponent(study)}`;

export const comparePage = (runs: readonly string[]) =>
  `/compare?${new URLSearchParams(runs.map((run) => ["run", run])).toString()}`;
