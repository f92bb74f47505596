import { card, cellOf, cutOff, expect, test } from "./fixtures";

test.use({ viewport: { width: 360, height: 740 } });

test("each form's Start is in view from its top", async ({ page }) => {
  for (const path of ["/", "/launch/edit?scenario=own-zone", "/studies/new/capacity"]) {
    await page.goto(path);
    await expect(page.getByRole("button", { name: /^(Start|Find) the/ })).toBeInViewport({
      ratio: 1,
    });
  }
});

test("no packet's label is cut off", async ({ page, study }) => {
  const [tcp, arrf] = ["tcp-fresh", "arrf"].map((name) => cellOf(study, "ml-dsa-44", name).id);
  await page.goto(`/runs/${study.id}/cells/${tcp}?beside=${arrf}`);
  const figure = card(page, "Packets of the median query, scrollable");
  await expect(figure).toContainText("map of fragments");
  expect(await cutOff(figure, "text")).toEqual([]);
});
