import type { Page } from "@playwright/test";

import type { Choices, Result } from "../src/api/schema";
import { keysOf } from "../src/launch/choices";
import { card, cutOff, expect, field, RUN, tab, test } from "./fixtures";

const yaml = (page: Page) => page.getByRole("textbox", { name: "Scenario as YAML" });
const start = (page: Page) => page.getByRole("button", { name: "Start the run" });
const state = (page: Page) => page.locator(".page-head .badge");

test("the form and the YAML follow each other, and a problem shows at its field", async ({
  page,
}) => {
  await page.goto("/launch");
  await page.getByRole("link", { name: /^demo/ }).click();
  await expect(card(page, "Before it starts")).toContainText(/Cells9Rounds3Expected timeabout \d/);

  await page.getByRole("button", { name: "Network", exact: true }).click();
  await field(page, "network.bandwidth").fill("10mbps");
  await expect(field(page, "network.bandwidth")).toHaveAccessibleDescription(/10mbps/);
  await expect(field(page, "network.bandwidth")).toHaveAttribute("aria-invalid", "true");
  await expect(start(page)).toBeDisabled();
  await field(page, "network.bandwidth").fill("10Mbit/s");
  await expect(yaml(page)).toHaveValue(/network: {delay: 10ms, bandwidth: 10Mbit\/s}/);

  await page.getByRole("button", { name: "+ Loss" }).click();
  await field(page, "network.loss").fill("0%, 1%");
  await expect(card(page, "Before it starts")).toContainText("Cells18");
  await page.getByText("As a Helm command").click();
  await expect(card(page, "Helm command")).toContainText(/helm install demo.*10Mbit\/s/s);

  await yaml(page).fill("name: [unclosed");
  await expect(field(page, "name")).toBeDisabled();
  await expect(card(page, "Before it starts")).toContainText("Line 1");
  await yaml(page).fill("name: mine # kept\nNetwork.Delay: 7ms\n");
  await field(page, "rounds").fill("2");
  await expect(card(page, "Before it starts")).toContainText("Cells1Rounds2");
  await page.reload();
  await expect(yaml(page)).toHaveValue("name: mine # kept\nNetwork.Delay: 7ms\nrounds: 2\n");
  await expect(field(page, "network.delay")).toHaveValue("7ms");
});

const draftLink = (text: string) =>
  `/launch/edit#${new URLSearchParams({ yaml: text }).toString()}`;

test("the form shows a ramp, what an axis overrides, and what no cell uses", async ({ page }) => {
  const text = "name: a # mine\nnetwork: {delay: &d 5ms, client: {delay: *d}}\n";
  await page.goto(draftLink(text));
  await page.getByRole("heading", { name: "Generated traffic and load ramp" }).click();
  await field(page, "workload.ramp.start").fill("50");
  await expect(field(page, "workload.ramp")).toBeChecked();
  await field(page, "workload.ramp.start").clear();
  await expect(field(page, "workload.ramp")).not.toBeChecked();
  await expect(yaml(page)).toHaveValue(text);

  await field(page, "network.delay").fill("8ms");
  await expect(field(page, "network.client.delay")).toHaveValue("5ms");
  await field(page, "workload.generated.rate").fill("2,5");
  await expect(field(page, "workload.generated.rate")).toHaveAccessibleDescription(/same without/);
  await expect(yaml(page)).toHaveValue(/# mine.*delay: 8ms.*rate: 2\.5/s);

  await page.getByRole("button", { name: "+ Loss" }).click();
  await field(page, "network.loss").fill("0,1%");
  await expect(field(page, "network.loss")).toHaveAccessibleDescription(/one value or several/);
  await expect(card(page, "Before it starts")).toContainText("one value or several");
  await expect(start(page)).toBeDisabled();

  await yaml(page).fill(
    `${text}matrix: {link: {a: {network.delay: 1ms}, b: {Network: {delay: 2ms}}}}`,
  );
  await expect(field(page, "network.delay")).toBeDisabled();
  await expect(field(page, "network.delay")).toHaveValue("1ms, 2ms");
});

test("each draft link that is opened in one tab shows its own draft", async ({ page }) => {
  for (const name of ["first", "second", "second"]) {
    await page.goto(draftLink(`name: ${name}\n`));
    await expect(yaml(page)).toHaveValue(`name: ${name}\n`);
    await field(page, "rounds").fill("2");
    await expect(page).toHaveURL(/rounds/);
  }
  await page.getByRole("link", { name: "Skip to the content" }).press("Enter");
  await expect(page.getByRole("main")).toBeFocused();
  await expect(yaml(page)).toHaveValue("name: second\nrounds: 2\n");
});

test("a run is launched, watched to its end, and compared with another", async ({
  page,
  service,
  study,
}) => {
  await page.goto(`/runs/${study.id}`);
  await page.getByRole("link", { name: "Edit a copy" }).click();
  await field(page, "name").fill("smaller datagrams");
  await page.getByRole("checkbox", { name: "ecdsa-p256" }).uncheck();
  await page.getByRole("heading", { name: "Algorithm and transport" }).click();
  await field(page, "maxUdpSize").fill("512");
  await start(page).click();

  await expect(page.getByRole("list", { name: "Cells" }).getByRole("listitem")).toHaveCount(2);
  await expect(state(page)).toHaveText(/done/, RUN);
  await expect(card(page, "Progress")).toBeHidden();
  await expect(
    card(page, "Results").getByRole("row", { name: /^ml-dsa-44 \S+ 20 20 0/ }),
  ).toHaveCount(2);
  const second = await service.json<Result>(`/api${new URL(page.url()).pathname}`);

  await page.getByRole("link", { name: "Runs", exact: true }).click();
  await page.getByLabel(`Compare ${study.id}`, { exact: true }).click();
  await page.getByLabel(`Compare ${second.id}`).click();
  await page.getByRole("link", { name: "Compare 2 runs" }).click();
  await page.setViewportSize({ width: 360, height: 740 });
  expect(await cutOff(card(page, "Settings that differ, scrollable"), "th, td")).toEqual([]);
  await expect(card(page, "Settings that differ").getByRole("row")).toHaveText([
    /Setting/,
    /maxUdpSize1232512/,
  ]);
  const changes = card(page, "Changes in the median");
  await expect(changes.getByRole("row", { name: /baseline/ })).toHaveCount(2);
  await expect(changes.getByRole("row", { name: /no counterpart/ })).toHaveCount(2);
  await expect(changes.getByRole("row", { name: /no interval/ })).toHaveCount(2);
  await tab(page, "Distributions");
  await expect(page.getByRole("img", { name: "The tail, by percentile" })).toContainText("run 2");
});

test("a run is cancelled, and then deleted", async ({ page }) => {
  await page.goto("/launch/edit");
  await yaml(page).fill("name: endless\nworkload: {queries: 1000, interval: 1s}\n");
  await start(page).click();
  await expect(page.getByRole("list", { name: "Cells" })).toContainText("running", RUN);
  await page.getByRole("button", { name: "Cancel" }).click();
  await expect(state(page)).toHaveText("cancelled", RUN);
  await expect(page.getByText("There is no result for 1 cell.")).toBeVisible();

  await page.getByRole("button", { name: "Delete" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await expect(page.getByRole("heading", { name: "Runs", exact: true })).toBeVisible();
  await expect(page.getByRole("link", { name: "endless" })).toBeHidden();
});

test("every setting can be found, though few are shown at first", async ({ page, service }) => {
  await page.goto("/launch/edit");
  const fields = card(page, "Settings").locator(".field");
  await expect(fields.locator("label")).toHaveText(["network.delay", "workload.queries"]);
  await field(page, "network.delay").clear();
  await expect(fields).toHaveCount(2);

  await field(page, "Find a setting").fill("forge");
  await field(page, "adversary").selectOption("forge-classical");
  await expect(yaml(page)).toHaveValue(/adversary: forge-classical/);

  const { jsonSchema } = await service.json<Choices>("/api/choices");
  const names = keysOf(jsonSchema).map(({ name }) => name);
  const offered = await field(page, "Add an axis").locator("option").allTextContents();
  expect(
    names.filter(
      (name) =>
        /^((mtl|sidecar|streams|costly|network)\.|zones\.sld\.\w+$)/.test(name) &&
        !offered.includes(name),
    ),
  ).toEqual([]);
});

test("arrow keys in the list of axes add none", async ({ page }) => {
  await page.goto("/launch/edit");
  const axes = page.getByRole("button", { name: /^Remove the axis/ });
  const list = field(page, "Add an axis");
  for (let n = 0; n < 3; n++) await list.press("ArrowDown");
  const key = await list.inputValue();
  await expect(axes).toHaveCount(2);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect(axes).toHaveCount(3);
  await expect(axes.last()).toHaveAccessibleName(`Remove the axis ${key}`);
  await expect(list).toBeFocused();
});
