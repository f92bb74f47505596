/** The service, typed by `schema.d.ts`, which `npm run types` generates from its OpenAPI. */

import { MutationCache, QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createClient from "openapi-react-query";
import { useSyncExternalStore } from "react";

import type { FieldProblem, paths, Refusal } from "./schema";

export class Refused extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly problems: FieldProblem[] = [],
  ) {
    super(message);
  }
}

export const http = createFetchClient<paths>();

let reachable = true;
const listeners = new Set<() => void>();

function heard(answered: boolean) {
  reachable = answered;
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Whether the service answered the last request. If not, what it said before may be untrue. */
export const useReachable = () => useSyncExternalStore(subscribe, () => reachable);

/** What a proxy answers for a service that has gone. */
const GATEWAY_ERRORS = [502, 503, 504];

http.use({
  async onResponse({ response }) {
    heard(!GATEWAY_ERRORS.includes(response.status));
    if (response.ok) return;
    // A proxy's error page is not JSON.
    const body = (await response.json().catch(() => null)) as Partial<Refusal> | null;
    const message = body?.error ?? `the service answered ${response.status}`;
    throw new Refused(response.status, message, body?.problems);
  },
  onError({ request }) {
    if (request.signal.aborted) return;
    heard(false);
    return new Error("the service cannot be reached. Is pqdns serve still running?");
  },
});

export const api = createClient(http);

export const queryClient: QueryClient = new QueryClient({
  defaultOptions: {
    // The service is usually on this machine, so being offline is no reason to wait.
    queries: { networkMode: "always", retry: false, staleTime: 2000 },
    mutations: { networkMode: "always" },
  },
  mutationCache: new MutationCache({ onSuccess: () => void queryClient.invalidateQueries() }),
});

export const explain = (error: unknown) => (error instanceof Error ? error.message : String(error));

export const refusedWith = (error: unknown, status: number) =>
  error instanceof Refused && error.status === status;

/** A request body that is the file itself. OpenAPI calls that a string. */
export const asBody = (file: File) => ({
  body: "",
  bodySerializer: () => file,
  headers: { "Content-Type": "application/octet-stream" },
});

/** A request body that is a form of files. */
export function asForm(files: File[]) {
  const form = new FormData();
  for (const file of files) form.append("file", file);
  return { body: {}, bodySerializer: () => form };
}

/** The address of a download. Its route is checked against the OpenAPI document. */
export function link(
  route: keyof paths,
  path: Record<string, string | number>,
  query: Record<string, string> | string[][] = {},
): string {
  const filled = route.replace(/\{(\w+)\}/g, (_, key: string) =>
    String(path[key]).split("/").map(encodeURIComponent).join("/"),
  );
  const search = new URLSearchParams(query).toString();
  return search ? `${filled}?${search}` : filled;
}

export const byId = (id: string) => ({ params: { path: { id } } });

export const isActive = (state: string | undefined) => state === "queued" || state === "running";
