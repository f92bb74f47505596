/** Screens, and a visitor who has only a keyboard. */

import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Locator, type Page } from "@playwright/test";

export const SCREENS = [
  { name: "a laptop, light", colorScheme: "light", width: 1366 },
  { name: "a phone, dark", colorScheme: "dark", width: 360 },
] as const;

type Screen = (typeof SCREENS)[number];

export async function showOn(page: Page, { colorScheme, width }: Screen) {
  await page.emulateMedia({ colorScheme });
  await page.setViewportSize({ width, height: 800 });
}

/** It meets WCAG 2 AA, shows no error, and is no wider than the screen. */
export async function expectAccessible(page: Page, { colorScheme, width }: Screen) {
  await expect(page.locator("html")).toHaveAttribute("data-theme", colorScheme);
  await expect(page.getByRole("alert")).toBeHidden();
  const axe = new AxeBuilder({ page }).setLegacyMode().withTags(["wcag2a", "wcag2aa"]);
  const { violations } = await axe.exclude(".canvas > svg").analyze();
  const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
  expect.soft(found, page.url()).toEqual([]);
  expect
    .soft(await page.evaluate(() => document.documentElement.scrollWidth), page.url())
    .toBe(width);
}

const MOST_TABS = 80;

/** Presses Tab until `control` has the focus. Nothing may then cover it. */
export async function tabTo(control: Locator, key: "Tab" | "Shift+Tab" = "Tab") {
  const element = await control.elementHandle();
  for (let n = 0; !(await element?.evaluate((own) => own === document.activeElement)); n++) {
    expect(n, `${key} never reaches ${String(control)}`).toBeLessThan(MOST_TABS);
    await control.page().keyboard.press(key);
  }
  const covered = await control.evaluate((own) => {
    // A file's input is hidden within its label.
    const shown = own.closest("label") ?? own;
    const [{ x, y, width, height } = new DOMRect()] = shown.getClientRects();
    return !shown.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
  expect(covered, `${String(control)} is covered`).toBe(false);
}

export async function enter(control: Locator) {
  await tabTo(control);
  await control.page().keyboard.press("Enter");
}

/** Tab selects a field's text, so this replaces it. */
export async function type(control: Locator, text: string) {
  await tabTo(control);
  await control.page().keyboard.insertText(text);
}
