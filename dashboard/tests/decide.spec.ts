/** From the first page to one query's packets, by keyboard alone. One report serves each screen. */

import type { Page } from "@playwright/test";

import type { Recommendation, RunSummary, Study } from "../src/api/schema";
import { enter, expectAccessible, SCREENS, showOn, tabTo, type } from "./access";
import { card, cutOff, expect, exported, field, RUN, test } from "./fixtures";
import { serve, type Service } from "./service";

const HOSTS = ["www", "mail", "shop", "vpn"];
const ZONE = [
  "$ORIGIN firm.example.\n$TTL 1h\n@ SOA ns me 1 2h 1h 2w 1h\n@ NS ns",
  ...["ns", ...HOSTS].map((host, n) => `${host} A 192.0.2.${n + 1}`),
].join("\n");
const QUERIES = HOSTS.map((host) => `${host}.firm.example A\n`).join("");

/** The least search that has a ranking. It is added to what the form sends, to be quick. */
const SMALL = {
  algorithm: ["ml-dsa-44"],
  transport: ["native", "qbf"],
  resolver: ["knot"],
  lookups: 0,
  draws: 1,
};

// A machine too busy to measure on gives the report no sound cell, and so no answer.
test.describe.configure({ mode: "serial" });

let service: Service;
let report: { id: string; options: object } | undefined;

test.beforeAll(async () => (service = await serve()));
test.afterAll(() => service.stop());

async function upload(page: Page, button: string, name: string, text: string) {
  // A busy machine takes long to get to the button.
  const chooser = page.waitForEvent("filechooser", RUN);
  await enter(page.getByLabel(button));
  await (await chooser).setFiles({ name, mimeType: "", buffer: Buffer.from(text) });
}

const ranked = (page: Page) =>
  page.getByRole("list", { name: "Ranked options", exact: true }).getByRole("heading");

async function expectShown(page: Page, { headline, options }: Recommendation) {
  await expect(card(page, "The answer").getByRole("status")).toHaveText(headline);
  await expect(ranked(page)).toHaveText(options.filter(({ rank }) => rank).map(({ name }) => name));
}

for (const screen of SCREENS) {
  test(`an operator's zone leads to an answer and its packets, on ${screen.name}`, async ({
    page,
  }) => {
    await showOn(page, screen);
    await page.route("**/api/study-kinds/report", async (route) => {
      const options = route.request().postDataJSON() as object;
      if (report) {
        expect(Object.keys(options)).toEqual(Object.keys(report.options));
        return route.fulfill({ status: 202, json: { id: report.id, state: "queued" } });
      }
      const response = await route.fetch({ postData: { ...options, ...SMALL } });
      report = { id: ((await response.json()) as Study).id, options };
      return route.fulfill({ response });
    });
    const measured = !!report;

    await page.goto(service.url);
    await upload(page, "Upload a zone file", "db.firm", ZONE);
    await expect(field(page, "Zone").locator(":checked")).toHaveText("db.firm");
    await upload(page, "Upload a capture", "queries.txt", QUERIES);
    await expect(field(page, "Traffic").locator(":checked")).toHaveText(/^queries.txt/);
    await type(field(page, "Time to spend"), "20m");
    await type(field(page, "Added wait, ms"), "5000");
    await type(field(page, "Failed look-ups, %"), "50");
    await expectAccessible(page, screen);
    await enter(page.getByRole("button", { name: "Find the answer" }));
    if (!measured) await expect(card(page, "Progress").getByRole("progressbar")).toBeVisible();

    await expect(page.locator(".page-head .badge")).toHaveText(/done|failed/, RUN);
    const url = `/api/studies/${report?.id}/recommendation`;
    const first = await service.json<Recommendation>(url);
    expect(first.limits).toMatchObject({ addedMs: 5000, failedPercent: 50 });
    expect(first.options[0]).toMatchObject({ algorithm: "ml-dsa-44", meetsLimits: true });
    await expectShown(page, first);

    // With no protection asked for, what is in use today comes first.
    const runs = await service.json<RunSummary[]>("/api/runs");
    await tabTo(field(page, "Protection"));
    await page.keyboard.press("Home");
    const again = await service.json<Recommendation>(url, { ...first.limits, protection: "none" });
    expect(again.options[0]?.id).toBe(first.today);
    await expectShown(page, again);
    await page.reload();
    await expectShown(page, again);
    expect(await service.json("/api/runs")).toEqual(runs);

    const name = first.options[0]?.name ?? "";
    await enter(ranked(page).getByRole("button", { name }));
    const replays = card(page, `Replays of ${name}, scrollable`);
    await expect(replays).toBeVisible();
    await expectAccessible(page, screen);
    await enter(replays.getByRole("link", { name: /paths/ }).first());
    const packets = page.getByRole("img", { name: /^Packets of/ });
    await expect(packets).toContainText(/query.*answer/);
    await expect(packets).toContainText(first.today);
    expect(await cutOff(packets, "text")).toEqual([]);
    await page.goBack();
    await expect(replays).toBeVisible();
  });
}

test("a limit that cannot be read shows no ranking, and an export has the limits shown", async ({
  page,
}) => {
  await page.goto(`${service.url}/studies/${report?.id}?zoneMb=0`);
  await expect(card(page, "The answer")).toContainText("No option meets your limits");
  await page.getByText("Export", { exact: true }).click();
  const saved = await exported(page.getByRole("main"), "JSON");
  expect(JSON.parse(saved)).toMatchObject({
    recommendation: { limits: { zoneMb: 0, addedMs: 5000 } },
  });

  await field(page, "Zone size, MB").fill("-1");
  await expect(field(page, "Zone size, MB")).toHaveAttribute("aria-invalid", "true");
  await expect(ranked(page)).toHaveCount(0);
  await page.getByRole("button", { name: "Undo the changes" }).click();
  await expect(card(page, "The answer")).not.toContainText("No option meets");
});
