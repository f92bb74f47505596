/** Results that a browser cannot make for itself. */

import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

import { card, expect, tab, test } from "./fixtures";
import { serve } from "./service";

/** What `ci/nightly --cluster` left in testbed/tests/cluster/test_nightly.py: a planted slowdown. */
const NIGHT = new URL("../../testbed/tests/compatibility/cluster-night.tar.gz", import.meta.url);

test("a real night on Kubernetes leads to its comparison, and to a query's packets", async ({
  page,
}) => {
  const service = await serve();
  try {
    execFileSync("tar", ["-xzf", fileURLToPath(NIGHT), "-C", service.runs]);
    await page.goto(`${service.url}/nightly`);
    await expect(page.getByRole("img", { name: /^Each night/ })).toContainText("Median time");
    const night = card(page, "Nights").getByRole("row").nth(1);
    await expect(night).toContainText(/regressed.*default: median time worse.*on Kubernetes/);
    await night.getByRole("link").click();
    await expect(card(page, "Changes in the median")).toContainText("slower: median");

    await card(page, "Runs").getByRole("link").last().click();
    await tab(page, "Set-up and files");
    await expect(card(page, "Where it ran")).toContainText("backendkubernetes");
    await tab(page, "Overview");
    await card(page, "Results").getByRole("link").first().click();
    await expect(page.getByRole("img", { name: /^Packets of/ })).toContainText(/A query.*answer/);
    await expect(page.getByRole("alert")).toBeHidden();
  } finally {
    await service.stop();
  }
});
