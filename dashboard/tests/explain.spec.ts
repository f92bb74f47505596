import type { Chain, PacketSequence } from "../src/api/schema";
import { card, cellOf, downloaded, expect, exported, tab, test } from "./fixtures";

test("the heat map sets each cell against the chosen baseline", async ({ page, study }) => {
  await page.goto(`/runs/${study.id}`);
  await page.getByLabel("Figure", { exact: true }).selectOption("Bytes a query");
  await page.getByLabel("Baseline", { exact: true }).selectOption("transport=tcp-fresh");
  await page.reload();
  const [ours = NaN, theirs = NaN] = ["arrf", "tcp-fresh"].map(
    (transport) => cellOf(study, "ml-dsa-44", transport).upstream.bytesPerQuery ?? NaN,
  );
  const figure = card(page, "Bytes a query against the baseline");
  const ratio = `${(ours / theirs).toFixed(2)}×`;
  await expect(figure.getByRole("row", { name: /^ml-dsa-44/ }).getByRole("link")).toContainText([
    `${Math.round(theirs).toLocaleString("en")}baseline`,
    `${Math.round(ours).toLocaleString("en")}${ratio}`,
  ]);
  const svg = await exported(figure, "SVG");
  for (const text of [ratio, "the same cell with transport tcp-fresh", study.id]) {
    expect(svg).toContain(text);
  }
  const published = card(page, "Beside the published figures: round trips");
  await expect(published.getByRole("row", { name: "ml-dsa-44 arrf 2 4 -2 -50.0" })).toBeVisible();
});

test("a cell leads to a query's sequence, its pcap and the chain of trust", async ({
  page,
  service,
  study,
}) => {
  await page.goto(`/runs/${study.id}`);
  await page
    .getByRole("row", { name: /^ml-dsa-44/ })
    .getByRole("link")
    .first()
    .press("Enter");
  const sequence = page.getByRole("img", { name: "Packets of the median query" });
  await expect(sequence).toContainText(/truncated, \d+ B.*SYN.*SYN-ACK.*answer in \d packets/);
  await expect(sequence).not.toContainText("fragment");
  await page.getByLabel("Beside").selectOption("ml-dsa-44, arrf");
  await expect(sequence).toContainText("map of fragments");

  const cell = `/api/runs/${study.id}/cells/${cellOf(study, "ml-dsa-44", "tcp-fresh").id}`;
  const { packets } = await service.json<PacketSequence>(`${cell}/ladder`);
  const pcap = await downloaded(page.getByRole("link", { name: "Download its pcap" }));
  expect(pcap.length).toBe(packets.reduce((size, packet) => size + 16 + packet.bytes, 24));

  await tab(page, "Chain of trust");
  const chain = page.getByRole("img", { name: /^The chain of trust/ });
  await expect(chain).toContainText("1232");
  const steps = (await service.json<Chain>(`${cell}/chain`)).zones.flatMap((zone) => zone.steps);
  expect(steps).toHaveLength(6);
  for (const step of steps) await expect(chain).toContainText(step.bytes.toLocaleString("en"));

  await tab(page, "Queries");
  await card(page, "Queries").getByRole("link").nth(3).click();
  await expect(page.getByRole("img", { name: "Packets of query 3 of round 1" })).toBeVisible();
});

test("a modelled algorithm is marked on its tiles and in an exported sweep", async ({
  page,
  service,
}) => {
  const { id } = await service.run({
    name: "sweep",
    workload: { queries: 5 },
    algorithm: "hawk-512",
    matrix: { maxUdpSize: [512, 1232] },
  });
  await page.goto(`/runs/${id}`);
  await expect(page.locator(".heat").getByRole("link")).toContainText(["modelled", "modelled"]);
  await tab(page, "Sweeps");
  const figure = card(page, "Median time against maxUdpSize");
  expect(await exported(figure, "SVG")).toContain("Modelled: every cell.");
});

test("a transport that fell back says so, and failures have their cause", async ({
  page,
  service,
}) => {
  const { id } = await service.run({
    name: "blocked",
    workload: { queries: 2, timeout: "1s" },
    matrix: { transport: ["arrf"], "middlebox.drop": ["unknown-types", "tcp,unknown-types"] },
  });
  await page.goto(`/runs/${id}`);
  await expect(page.locator(".heat").getByRole("link")).toContainText([
    "100% fell back",
    "2 of 2 failed: 2 by the scenario",
  ]);
  const cause = card(page, "Results").getByRole("columnheader", { name: "Failed by the scenario" });
  await expect(cause).toBeVisible();
  await tab(page, "Costs");
  expect(await exported(card(page, "Resolution time"), "SVG")).toContain(
    "arrf, unknown-types (100% fell back)",
  );
});
