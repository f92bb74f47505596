import { readFile } from "node:fs/promises";

import { test as base, expect, type Locator, type Page } from "@playwright/test";

import type { Result } from "../src/api/schema";
import { serve, type Service } from "./service";

/** Text that a page, a spreadsheet or LaTeX could take for code. */
export const MARKUP = "<script>alert(1)</script>";
export const FORMULA = "=1+1";

/** How long a run may take to end. */
export const RUN = { timeout: 240_000 };

/** With no delay, the links' self-checks do not depend on how busy the machine is. */
const STUDY = {
  name: MARKUP,
  description: FORMULA,
  capture: true,
  workload: { queries: 20 },
  matrix: { algorithm: ["ecdsa-p256", "ml-dsa-44"], transport: ["tcp-fresh", "arrf"] },
  published: {
    source: "a paper",
    figures: [
      { cell: { algorithm: "ml-dsa-44", transport: "arrf" }, roundTrips: 4, note: FORMULA },
    ],
  },
};

interface Shared {
  service: Service;
  /** A finished run of two algorithms by two transports. */
  study: Result;
}

export const test = base.extend<object, Shared>({
  service: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads the pattern
    async ({}, provide) => {
      const service = await serve();
      await provide(service);
      await service.stop();
    },
    { scope: "worker" },
  ],
  study: [
    async ({ service }, provide) => {
      const result = await service.run(STUDY);
      expect(result.cells.map((cell) => cell.reason)).toEqual([null, null, null, null]);
      await provide(result);
    },
    { scope: "worker", ...RUN },
  ],
  baseURL: ({ service }, provide) => provide(service.url),
  // In every test, the page may neither throw, nor run injected script, nor load from elsewhere.
  page: async ({ page }, provide) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (!/^(blob:|data:|http:\/\/127\.0\.0\.1:)/.test(request.url())) faults.push(request.url());
    });
    await provide(page);
    expect(faults).toEqual([]);
  },
});

export const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

export const field = (page: Page, name: string) => page.getByLabel(name, { exact: true });

export const tab = (page: Page, name: string) =>
  page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();

export async function downloaded(control: Locator): Promise<Buffer> {
  const [download] = await Promise.all([control.page().waitForEvent("download"), control.click()]);
  return readFile(await download.path());
}

export const exported = async (from: Locator, name: string) =>
  (await downloaded(from.getByRole("button", { name }))).toString();

/** The text of those of its parts that reach beyond its sides. */
export const cutOff = (frame: Locator, parts: string) =>
  frame.evaluate((element, selector) => {
    const { left, right } = element.getBoundingClientRect();
    const all = [...element.querySelectorAll(selector)];
    if (!all.length) throw new Error(`there is no ${selector}`);
    return all
      .filter((part) => {
        const box = part.getBoundingClientRect();
        return box.left < left - 1 || box.right > right + 1;
      })
      .map((part) => part.textContent);
  }, parts);

export function cellOf(run: Result, algorithm: string, transport: string) {
  const cell = run.cells.find(
    ({ settings }) => settings.algorithm === algorithm && settings.transport === transport,
  );
  if (!cell) throw new Error(`the run has no cell ${algorithm}, ${transport}`);
  return cell;
}

export { expect };
