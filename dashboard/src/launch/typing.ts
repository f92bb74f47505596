/** From what is typed in a field to a value, and back. */

import { parse, stringify } from "yaml";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** `12 500`, `12'500` or `1,000,000`, but not `12,500`. */
const GROUPED = /^[1-9]\d{0,2}(([\s'’_]\d{3})+|(,\d{3}){2,}|(\.\d{3}){2,})$/;
const DECIMAL_COMMA = /^\d+,\d+$/;
/** Thousands in one country, and a decimal in the next. */
const AMBIGUOUS = /^[1-9]\d{0,2}(,\d{3}|\.\d\d0)$/;

/** One of several values, where a comma or a space between digits may be meant to part two. */
function item(text: string): unknown {
  if (NUMBER.test(text) && !AMBIGUOUS.test(text) && Number.isFinite(+text)) return +text;
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === "true";
  if (!/^(null$|["'[{])/.test(text)) return text;
  try {
    return parse(text, { logLevel: "error" });
  } catch {
    return text;
  }
}

/** `50` and `0,5` are numbers, and `10ms` is text. So is `12,500`, for `doubts` to refuse. */
export function typed(given: string): unknown {
  const text = given.trim();
  if (AMBIGUOUS.test(text)) return text;
  if (GROUPED.test(text)) return +text.replace(/\D/g, "");
  return DECIMAL_COMMA.test(text) ? +text.replace(",", ".") : item(text);
}

/** Parted by commas or semicolons, but never within brackets or quotes, or a number's digits. */
export function listed(text: string): string[] {
  const items = [""];
  let depth = 0;
  for (const [token] of text.matchAll(/"(?:[^"\\]|\\.)*"|\d(?:,?\d)*|[^]/g)) {
    depth += Number("[{".includes(token)) - Number("]}".includes(token));
    items.push(depth <= 0 && ",;".includes(token) ? "" : `${items.pop() ?? ""}${token}`);
  }
  return items.map((each) => each.trim()).filter(Boolean);
}

export const typedList = (text: string) => listed(text).map(item);

const flow = (value: unknown) =>
  stringify(value, { collectionStyle: "flow", flowCollectionPadding: false, lineWidth: 0 }).trim();

/** The reverse of `typed` and `typedList`. */
export function asTyped(value: unknown): string {
  if (!Array.isArray(value)) {
    return value == null ? "" : typeof value === "string" ? value : flow(value);
  }
  const one = (each: unknown) =>
    typeof each !== "string" ? flow(each) : listed(each)[0] === each ? each : JSON.stringify(each);
  return value.map(one).join(", ");
}

/** Why a number, or each of a list of them, cannot be read in one way only. */
export function doubts(value: unknown): string[] {
  const several = Array.isArray(value);
  return [value].flat().flatMap((text) => {
    if (typeof text !== "string") return [];
    const [whole, decimal] = [text.replace(/[.,]/g, ""), text.replace(",", ".")];
    if (AMBIGUOUS.test(text)) {
      const two = several && text.includes(",") ? `; for two, ${text.replace(",", ", ")}` : "";
      return [`“${text}” is ambiguous: write ${whole} or ${+decimal}${two}`];
    }
    if (!several || !/\d[,\s]\d/.test(text)) return [];
    return [
      `“${text}” could be one value or several: write decimals with a point, ` +
        "thousands with no separator, and a comma and a space between values",
    ];
  });
}
