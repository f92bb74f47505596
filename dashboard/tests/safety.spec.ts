import { cp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";

import { card, downloaded, expect, exported, FORMULA, MARKUP, test } from "./fixtures";
import { serve } from "./service";

test("users' text stays text in pages and exports", async ({ page, service, study }) => {
  await page.goto("/runs");
  await page.getByRole("link", { name: MARKUP }).first().click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(study.name);
  await expect(page).toHaveTitle(`${MARKUP} · pqdns`);
  await page.getByText("Export").click();
  const report = String(await downloaded(page.getByRole("link", { name: /^Report/ })));
  expect(report).toContain("&lt;script&gt;");
  expect(report).not.toContain("<script");

  const { id } = await service.run({
    name: FORMULA,
    workload: { queries: 2 },
    matrix: {
      [MARKUP]: { [FORMULA]: { algorithm: "ed25519" }, "50% \\x_y": { algorithm: "none" } },
    },
  });
  await page.goto(`/runs/${id}`);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(FORMULA);
  expect(await exported(card(page, "Results"), "CSV")).toContain(`\n'${FORMULA},2,2,0,`);
  expect(await exported(card(page, "Results"), "LaTeX")).toContain(
    "50\\% \\textbackslash{}x\\_y &",
  );
  await page.goto(`/runs/${id}?baseline=none`);
  await expect(page.locator(".heat").getByRole("link").last()).toContainText("insecure");
});

test("a damaged run shows as damaged, beside the others", async ({ page, service, study }) => {
  const broken = join(service.runs, "20200101-000000-broken");
  await cp(join(service.runs, study.id), broken, { recursive: true });
  await writeFile(join(broken, "manifest.json"), "{");
  await page.goto("/runs");
  await expect(page.getByRole("link", { name: MARKUP })).toBeVisible();
  await page.getByRole("listitem").filter({ hasText: "damaged" }).getByRole("link").click();
  await expect(page.getByRole("alert")).toContainText("manifest.json");
  await expect(page.getByRole("link", { name: "Download what is left" })).toBeVisible();
  await rm(broken, { recursive: true });
});

test("a run's archive can be imported again", async ({ page, study }) => {
  await page.goto(`/runs/${study.id}`);
  await page.getByText("Export").click();
  const buffer = await downloaded(page.getByRole("link", { name: /archive/ }));
  await page.goto("/runs");
  await page.getByLabel("Import an archive").setInputFiles({ name: "run", mimeType: "", buffer });
  await expect(card(page, "Results").getByRole("row")).toHaveCount(1 + study.cells.length);
  expect(page.url().endsWith(study.id)).toBe(false);
  await page.getByRole("button", { name: "Delete" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await expect(page.getByRole("link", { name: MARKUP })).toHaveCount(1);
});

test("a service asks for its token, starts empty, and is missed when it stops", async ({
  page,
}) => {
  const token = "a token for this test";
  const service = await serve({ PQDNS_TOKEN: token });
  try {
    await page.goto(`${service.url}/runs`);
    await page.getByLabel("Token").fill("another");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText("not this service's token");
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("heading", { name: "No runs yet" })).toBeVisible();
  } finally {
    await service.stop();
  }
  await page.getByRole("link", { name: "Launch" }).click();
  await expect(page.getByRole("alert")).toContainText("cannot be reached");
});
