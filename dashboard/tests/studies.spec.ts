import { writeFile } from "node:fs/promises";
import { join } from "node:path";

import type { StudyKind } from "../src/api/schema";
import { card, downloaded, expect, field, RUN, test } from "./fixtures";
import { serve } from "./service";

test("a study is launched, read and exported", async ({ page }) => {
  await page.goto("/studies");
  await page.getByRole("link", { name: /^Resolver capacity/ }).click();
  const cores = page.getByLabel("cores", { exact: true });
  await cores.fill("0");
  await page.getByRole("button", { name: "Start the study" }).click();
  await expect(cores).toHaveAttribute("aria-invalid", "true");
  await cores.fill("4");
  await page.getByRole("checkbox", { name: "hawk-512 (modelled)" }).check();
  await page.getByRole("button", { name: "Start the study" }).click();

  await expect(page.locator(".page-head .badge")).toHaveText(/done/, RUN);
  await expect(page.getByRole("cell", { name: "hawk-512 (modelled)" }).first()).toBeVisible();
  const plot = page.getByRole("main").getByRole("img").first();
  await expect(plot).not.toHaveJSProperty("naturalWidth", 0);
  const image = await downloaded(page.getByRole("button", { name: "PNG" }).first());
  expect(image.subarray(1, 4).toString()).toBe("PNG");
  await page.getByText("Export").click();
  expect(String(await downloaded(page.getByRole("link", { name: "CSV" })))).toContain("hawk-512");
});

test("each study's form sends what it shows, and no default", async ({ page, service }) => {
  const start = page.getByRole("button", { name: /^(Start the study|Find the answer)/ });
  async function sent(): Promise<unknown> {
    const [request] = await Promise.all([page.waitForRequest(/study-kinds\//), start.click()]);
    return request.postDataJSON();
  }
  // Nothing is started: the test above runs one.
  await page.route("**/api/study-kinds/*", (route) => route.abort());
  for (const { name } of await service.json<StudyKind[]>("/api/study-kinds")) {
    await page.goto(`/studies/new/${name}`);
    expect(await sent()).toEqual({});
  }

  await page.goto("/studies/new/capacity");
  await field(page, "verifyRate").fill("12,500");
  await expect(field(page, "verifyRate")).toHaveAccessibleDescription(/write 12500 or 12.5/);
  await expect(start).toBeDisabled();
  await field(page, "verifyRate").fill("12500, 900");
  await field(page, "signedShare").fill("0,25");
  await page.getByRole("checkbox", { name: "ed25519" }).check();
  await field(page, "modelled.signatureBytes").fill("1 000");
  await expect(page.getByRole("checkbox", { name: /^modelled/ })).toBeChecked();
  expect(await sent()).toEqual({
    verifyRate: [12500, 900],
    signedShare: 0.25,
    algorithm: ["ed25519", "modelled"],
    modelled: { signatureBytes: 1000 },
  });
});

test("the nightly page shows a regression, and links to its runs and to Grafana", async ({
  page,
}) => {
  const service = await serve({ PQDNS_GRAFANA_URL: "http://localhost:3000/" });
  try {
    await page.goto(`${service.url}/nightly`);
    await expect(page.getByRole("heading", { name: "No night has been recorded" })).toBeVisible();
    const nights = [1, 1.5].map((ratio, n) => ({
      time: `2026-01-0${n + 1}T02:00:00Z`,
      ...{ baselineRevision: "aaa", revision: "bbb", baselineRun: `old${n}`, run: `new${n}` },
      passed: !n,
      findings: [{ cell: "arrf", measure: "time", verdict: n ? "worse" : "same", ratio }],
      notes: [],
    }));
    const lines = [...nights.map((night) => JSON.stringify(night)), "cut sh"];
    await writeFile(join(service.runs, "nightly.jsonl"), lines.join("\n"));
    await page.reload();
    await expect(page.getByText("1 line could not be read.")).toBeVisible();
    await expect(page.getByRole("img", { name: /^Each night/ })).toContainText("Median time");
    const newest = card(page, "Nights").getByRole("row").nth(1);
    await expect(newest).toContainText(/regressed.*arrf: median time worse/);
    await expect(newest.getByRole("link")).toHaveAttribute("href", "/compare?run=old1&run=new1");
    await expect(page.getByRole("link", { name: "Grafana" })).toHaveAttribute(
      "href",
      /^http:\/\/localhost:3000\/d\/pqdns-nightly/,
    );
  } finally {
    await service.stop();
  }
});
