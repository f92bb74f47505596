import type { Result } from "../src/api/schema";
import { card, downloaded, expect, exported, field, RUN, tab, test } from "./fixtures";

const DEMO = "/runs/builtin:demo";

test("a shipped result says where it is from, and is not one of the user's", async ({ page }) => {
  await page.goto(DEMO);
  await expect(page.getByText(/comes with pqdns.*cores of.*at commit [0-9a-f]{7}/)).toBeVisible();
  await expect(page.getByRole("button", { name: "Run again" })).toBeVisible();
  await expect(page.getByRole("button", { name: "Delete" })).toHaveCount(0);
  await page.locator(".heat").getByRole("link").last().click();
  await expect(page.getByRole("img", { name: "Packets of the median query" })).toContainText("sld");
});

test("a figure is saved as SVG, PNG and PDF, under a name of its own", async ({ page }) => {
  await page.goto(DEMO);
  const figure = card(page, "Median time against the baseline");
  expect(await exported(figure, "SVG")).toMatch(/3× better.*3× worse.*A shipped result/);
  const png = await downloaded(figure.getByRole("button", { name: "PNG" }));
  expect([png.toString("latin1", 1, 4), png.readUInt32BE(16)]).toEqual(["PNG", 2580]);

  await page.evaluate(() => (window.print = () => undefined));
  await figure.getByRole("button", { name: "Print to PDF" }).click();
  await expect(page).toHaveTitle("builtin-demo-median-time-against-the-baseline");
  const pdf = (await page.pdf({ preferCSSPageSize: true })).toString("latin1");
  expect(pdf.match(/\/MediaBox \[0 0 \d+/g)).toEqual(["/MediaBox [0 0 774"]);
  expect(pdf).toContain("/FontFile2");
  await expect(page.locator(".printed")).toHaveCount(0);

  await tab(page, "Figures");
  await field(page, "Size").selectOption("slide");
  await field(page, "algorithm").selectOption("ml-dsa-44");
  await expect(card(page, "The command")).toHaveText(
    "pqdns export builtin:demo --size slide --only algorithm=ml-dsa-44 -o figure.pdf",
  );
  const [saved] = await Promise.all([
    page.waitForEvent("download", RUN),
    page.getByRole("link", { name: "PDF", exact: true }).click(),
  ]);
  expect(saved.suggestedFilename()).toBe("builtin-demo-slide-algorithm-ml-dsa-44.pdf");
  expect(await saved.failure()).toBeNull();
});

test("a replay has its times over time, and a report that cuts nothing off", async ({
  page,
  service,
}) => {
  const { id } = await service.run({
    name: "replay",
    zones: { servers: 1 },
    network: { profile: "uniform" },
    workload: { traffic: "builtin:zipf", generated: { domains: 20, rate: 100, duration: "1s" } },
  });
  await page.goto(`/runs/${id}/time`);
  await expect(page.getByRole("img", { name: /^Resolution times over time/ })).toContainText(
    /Median time, cache hits included.*p95 time/,
  );
  const report = await fetch(`${service.url}/api/runs/${id}/export?format=html`);
  await page.goto("about:blank");
  await page.setContent(await report.text());
  // The second is A4 within its margins.
  for (const [media, width] of [
    ["screen", 1280],
    ["print", 688],
  ] as const) {
    await page.emulateMedia({ media });
    await page.setViewportSize({ width, height: 900 });
    const hidden = await page
      .locator("section")
      .evaluateAll((all) => all.map((section) => section.scrollWidth - section.clientWidth));
    expect(Math.max(...hidden)).toBe(0);
  }
});

test("a sweep ends at unlimited, and keeps a whisker that reaches 0", async ({ page, service }) => {
  const run = await service.run({
    name: "windows",
    transport: "arrf",
    workload: { queries: 3 },
    matrix: { "sidecar.window": [1, "unlimited"] },
  });
  for (const { latencyMs } of run.cells) latencyMs.ci95 = [0, 2 * (latencyMs.p50 ?? 0)];
  await page.route(`**/api/runs/${run.id}`, (route) => route.fulfill({ json: run }));
  await page.goto(`/runs/${run.id}/sweeps?scale=log`);
  const figure = page.getByRole("img", { name: "Median time against sidecar.window" });
  await expect(figure).toContainText("unlimited");
  const whiskers = figure.locator("g[clip-path] line");
  await expect(whiskers).toHaveCount(2);
  for (const whisker of await whiskers.all())
    expect(Number(await whisker.getAttribute("y1"))).toBeGreaterThan(300);
});

test("a scale with one value has no needless digits", async ({ page }) => {
  const findings = [{ cell: "a", measure: "bytes", verdict: "same", ratio: 1, detail: "" }];
  const names = { run: "b", baselineRun: "a", revision: "b", baselineRevision: "a" };
  const night = { time: "2027-01-01T00:00:00Z", passed: true, findings, notes: [], ...names };
  await page.route("**/api/nightly", (route) =>
    route.fulfill({ json: { nights: [night], unreadable: 0 } }),
  );
  await page.goto("/nightly");
  const figure = page.getByRole("img", { name: "Each night against its baseline" });
  await expect(figure).toContainText("Bytes a query");
  await expect(figure).not.toContainText("1.0");
});

test("a comparison pairs cells, and follows a run to its end", async ({ page, service }) => {
  const { id } = await service.json<Result>("/api/runs", {
    name: "other",
    rounds: 2,
    workload: { queries: 5 },
    matrix: { algorithm: ["ecdsa-p256", "ml-dsa-44"], transport: ["tcp-hint"] },
  });
  await page.goto(`/compare?run=builtin:demo&run=${id}`);
  const changes = card(page, "Changes in the median");
  await expect(changes.getByRole("row", { name: "ml-dsa-44 tcp-hint 2 10 10 0" })).toBeVisible(RUN);
  const settings = card(page, "Settings that differ");
  for (const name of ["transport tcp-reuse tcp-hint", "rounds 3 2"])
    await expect(settings.getByRole("row", { name })).toBeVisible();
  const csv = await exported(changes, "CSV");
  expect(csv).toContain('"95% interval, low","95% interval, high"');
  expect(csv).not.toContain("'");
});

test("a cell that failed is no baseline, and stands beside one that works", async ({
  page,
  service,
}) => {
  const { id } = await service.run({
    name: "no-tcp",
    middlebox: { drop: "tcp" },
    workload: { queries: 1, timeout: "1s" },
    matrix: { transport: ["tcp-fresh", "udp"] },
  });
  await page.goto(`/runs/${id}`);
  await expect(field(page, "Baseline").locator(":checked")).toHaveText("udp");
  await page.locator(".heat").getByRole("link").first().click();
  await field(page, "Query").selectOption("failed");
  await field(page, "Beside").selectOption("udp");
  await expect(card(page, "Packets of the first failed query")).toContainText(
    /tcp-fresh: failed.*udp: [\d.]+ ms.*The second is its cell's median query/,
  );
});
