/** What the pages say of runs and studies that are under way, failed, or alike. */

import type { RunSummary, StudySummary } from "../src/api/schema";
import { card, expect, field, RUN, test } from "./fixtures";
import { serve } from "./service";

const ENDLESS = { name: "twin", workload: { queries: 1000, interval: "1s" } };

test("a double click starts one run, twins differ, and none is running once the service stops", async ({
  page,
}) => {
  const service = await serve();
  const state = page.locator(".page-head .badge");
  try {
    const yaml = JSON.stringify(ENDLESS);
    await page.goto(`${service.url}/launch/edit#${new URLSearchParams({ yaml }).toString()}`);
    const start = page.getByRole("button", { name: "Start the run" });
    await expect(start).toBeEnabled();
    // Both before the page can draw again.
    await start.evaluate((button: HTMLElement) => {
      button.click();
      button.click();
    });
    await expect(state).toHaveText(/running/);
    const first = page.url();
    expect(await service.json<RunSummary[]>("/api/runs")).toHaveLength(1);

    await Promise.all([1, 2, 3].map(() => service.json("/api/runs", ENDLESS)));
    await page.goto(`${service.url}/runs`);
    const lines = page.getByRole("listitem").filter({ hasText: "queued" });
    await expect(lines).toHaveCount(3);
    expect(new Set(await lines.allTextContents()).size).toBe(3);
    await page.goto(first);
    await expect(state).toHaveText(/running/);
  } finally {
    await service.stop();
  }
  await expect(state).toHaveText(/unknown/);
  await expect(card(page, "Progress")).toContainText("stopped answering");
  await expect(page.getByRole("main")).not.toContainText("running.");
});

test("a failed study names its upload, and can be run again or edited", async ({
  page,
  service,
}) => {
  const zone = "$ORIGIN a.test.\n@ 1h SOA ns me 1 2h 1h 2w 1h\n@ 1h NS ns.other.\n";
  const sent = await page.request.post("/api/uploads/zone?name=db.gone", { data: zone });
  const { id: upload, reference } = (await sent.json()) as { id: string; reference: string };
  // A zone is not traffic.
  const options = { zone: reference, traffic: reference, algorithm: ["ed25519"] };
  const { id } = await service.json<{ id: string }>("/api/study-kinds/sizes", options);
  await page.goto(`/studies/${id}`);
  const state = page.locator(".page-head .badge");
  await expect(state).toHaveText(/failed/, RUN);

  const before = (await service.json<StudySummary[]>("/api/studies")).length;
  await page.getByRole("button", { name: "Run again" }).dblclick();
  await expect(page).not.toHaveURL(new RegExp(`${id}$`));
  await expect(state).toHaveText(/failed/, RUN);
  const studies = await service.json<StudySummary[]>("/api/studies");
  expect([studies.length, studies[0]?.options]).toEqual([before + 1, options]);

  await page.getByRole("link", { name: "Edit a copy" }).click();
  await expect(field(page, "zone").locator(":checked")).toHaveText("db.gone");
  await expect(page.getByRole("checkbox", { name: "ed25519" })).toBeChecked();

  await page.request.delete(`/api/uploads/${upload}`);
  await page.goto(`/studies/${id}`);
  await expect(page.locator(".lead")).toContainText("zone: db.gone");
  await expect(page.getByRole("main")).not.toContainText(upload.slice(0, 8));
  await page.getByRole("button", { name: "Run again" }).click();
  await expect(page.getByRole("alert").first()).toContainText("this upload has been deleted");
});
