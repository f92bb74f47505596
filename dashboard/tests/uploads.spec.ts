import { readFile } from "node:fs/promises";

import type { Page } from "@playwright/test";

import { card, expect, field, test } from "./fixtures";

const FILES = new URL("../../testbed/tests/traffic/operator-files/", import.meta.url);
const NO_ORIGIN = "$TTL 1h\n@ SOA ns me 1 2h 1h 2w 1h\n@ NS ns\nns A 192.0.2.1\na NS ns.other.\n";

async function upload(page: Page, ...names: string[]) {
  const files = names.map(async (name) => {
    return { name, mimeType: "", buffer: await readFile(new URL(name, FILES)) };
  });
  await page.getByLabel("Upload a capture").setInputFiles(await Promise.all(files));
}

test("rotated captures are one traffic, and its anonymised copy is told from it", async ({
  page,
}) => {
  const name = "rotated.pcap0 and 1 more";
  const stored = card(page, "Stored").getByRole("listitem").filter({ hasText: name });
  await page.goto("/uploads");
  await upload(page, "rotated.pcap1", "rotated.pcap0");
  await expect(stored).toContainText(/6 queries.*3 clients · 10 s.*Read as: pcap.*left out: none/);
  await page.getByLabel("Anonymise its names").check();
  await upload(page, "rotated.pcap0", "rotated.pcap1");
  await expect(stored).toHaveText([/more anonymised/, /^(?!.*anonymised)/]);

  await stored.first().getByRole("link", { name: "Replay it" }).click();
  const chosen = field(page, "workload.traffic").locator(":checked");
  await expect(chosen).toHaveText(`${name} (anonymised)`);
  await page.getByRole("heading", { name: "Workload", exact: true }).click();
  await expect(field(page, "workload.kind").locator(":checked")).toHaveText("replay (default)");
  await page.goto("/studies/new/sizes");
  await expect(field(page, "traffic").getByRole("option", { name })).toHaveText([
    `${name} (anonymised)`,
    name,
  ]);
});

test("a study's origin goes with its upload, and a TLD is asked about itself", async ({ page }) => {
  await page.goto("/studies/new/sizes");
  await field(page, "origin").fill("test");
  const file = { name: "db.test", mimeType: "", buffer: Buffer.from(NO_ORIGIN) };
  await page.getByLabel("Upload a zone file").setInputFiles(file);
  await expect(field(page, "zone").locator(":checked")).toHaveText("db.test");

  await page.goto("/uploads");
  const stored = card(page, "Stored").getByRole("listitem").filter({ hasText: "db.test" });
  await stored.getByRole("link", { name: "Run with it" }).click();
  await expect(field(page, "workload.zone")).toHaveValue("tld");
  await expect(card(page, "Before it starts")).toContainText("Cells4");
});

test("a capture's port can be given, and the refusal without it says so", async ({ page }) => {
  const header = "d4c3b2a1020004000000000000000000ffff000065000000";
  const record = "01000000000000003400000034000000";
  const ip = "450000340000000040110000c0000207c0000235";
  const udpTo5353 = "0fa014e900200000";
  const query = "000101000001000000000000016104746573740000010001";
  const buffer = Buffer.from(header + record + ip + udpTo5353 + query, "hex");
  const send = () =>
    page.getByLabel("Upload a capture").setInputFiles({ name: "5353.pcap", mimeType: "", buffer });
  await page.goto("/uploads");
  await send();
  await expect(page.getByRole("alert")).toContainText("port 53 (the option “port” names another)");
  await page.getByLabel("A capture's port").fill("5353");
  await send();
  await expect(card(page, "Stored").getByRole("listitem").first()).toContainText(
    /5353.pcap.*1 query/,
  );
});

test("a form that cannot start with a reverse zone says what to change", async ({ page }) => {
  await page.goto("/launch/edit");
  await field(page, "Find a setting").fill("zones.sld.file");
  const buffer = await readFile(new URL("../../signing/operator-files/generate.zone", FILES));
  await page
    .getByLabel("Upload a zone file")
    .setInputFiles({ name: "db.192", mimeType: "", buffer });
  await expect(card(page, "Start")).toContainText(/workload.qtype: .* Set it to PTR/);
  await page.getByRole("button", { name: "Show me" }).click();
  await expect(field(page, "workload.qtype")).toBeFocused();
  await page.keyboard.type("PTR");
  await expect(page.getByRole("button", { name: "Start the run" })).toBeEnabled();
});
