import { expectAccessible, SCREENS, showOn } from "./access";
import { cellOf, expect, test } from "./fixtures";

for (const screen of SCREENS) {
  test(`pages meet WCAG 2 AA and fit ${screen.name}`, async ({ page, study }) => {
    await showOn(page, screen);
    const run = `/runs/${study.id}`;
    const cell = `${run}/cells/${cellOf(study, "ml-dsa-44", "arrf").id}`;
    for (const path of ["/runs", "/launch/edit", run, cell]) {
      await page.goto(path, { waitUntil: "networkidle" });
      await expectAccessible(page, screen);
    }
  });
}

test("a chosen theme outlasts a reload, and an unknown address says so", async ({ page }) => {
  await page.goto("/runs/no.such.run");
  await expect(page.getByRole("alert")).toContainText("no.such.run");
  await page.getByRole("button", { name: "Dark theme" }).click();
  await page.goto("/nowhere");
  await expect(page.getByRole("heading", { name: "No such page" })).toBeVisible();
  await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
});
