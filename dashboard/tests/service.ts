/** A real `pqdns serve`, on a free port and an empty folder of runs. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import type { Result } from "../src/api/schema";

export const PQDNS = fileURLToPath(new URL("../../.venv/bin/pqdns", import.meta.url));

export type Service = Awaited<ReturnType<typeof serve>>;

export async function serve(env: Record<string, string> = {}) {
  const folder = await mkdtemp(join(tmpdir(), "pqdns-dashboard-"));
  const runs = join(folder, "runs");
  const child = spawn(PQDNS, ["serve", "--port", "0", "--runs", runs], {
    env: { ...process.env, PQDNS_TOKEN: "", PQDNS_STORE: "", ...env },
    stdio: ["ignore", "inherit", "pipe"],
  });
  const exited = once(child, "exit");
  let log = "";
  const url = await new Promise<string>((resolve, reject) => {
    child.stderr.on("data", (chunk: Buffer) => {
      const found = /(http:\S+)\/\n/.exec((log += chunk.toString()))?.[1];
      if (found) resolve(found);
    });
    exited.then(() => reject(new Error(`pqdns serve ended: ${log}`)), reject);
  });

  async function json<T>(path: string, body?: object): Promise<T> {
    const response = await fetch(
      url + path,
      body && {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(body),
      },
    );
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return (await response.json()) as T;
  }

  async function run(scenario: object): Promise<Result> {
    const { id } = await json<{ id: string }>("/api/runs", scenario);
    while (["queued", "running"].includes((await json<Result>(`/api/runs/${id}/progress`)).state)) {
      await sleep(200);
    }
    return json(`/api/runs/${id}`);
  }

  async function stop() {
    child.kill();
    await exited;
    await rm(folder, { recursive: true, force: true });
  }

  return { url, runs, json, run, stop };
}
