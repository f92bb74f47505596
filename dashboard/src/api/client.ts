/** The service, typed by `schema.d.ts`, which `npm run types` generates from its OpenAPI. */

import { MutationCache, QueryClient } from "@tanstack/react-query";
import createFetchClient from "openapi-fetch";
import createClient from "openapi-react-query";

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

http.use({
  async onResponse({ response }) {
    if (response.ok) return;
    // A proxy's error page is not JSON.
    const body = (await response.json().catch(() => null)) as Partial<Refusal> | null;
    const message = body?.error ?? `the service answered ${response.status}`;
    throw new Refused(response.status, message, body?.problems);
  },
  onError: () => new Error("the service cannot be reached. Is pqdns serve still running?"),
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
