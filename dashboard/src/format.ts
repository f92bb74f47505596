/** Figures as text. One that is unknown is a dash, never a zero. */

export type Maybe = number | null | undefined;

export const MISSING = "–";

const formats = new Map<number, Intl.NumberFormat>();

export function fixed(value: Maybe, digits = 0): string {
  if (value == null) return MISSING;
  const format =
    formats.get(digits) ??
    new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  formats.set(digits, format);
  return format.format(value).replace(/^-(?=[0.]+$)/, "");
}

export const whole = (value: Maybe) => fixed(value);

export const ms = (value: Maybe) => fixed(value, Math.abs(value ?? 0) < 10 ? 2 : 1);

/** Three significant digits, but every digit before the point. */
export function brief(value: Maybe): string {
  if (value == null || Math.abs(value) >= 100) return whole(value);
  return String(Number(value.toPrecision(3)));
}

/** How many decimals it takes to reach the first digit. */
const place = (value: number) => (value > 0 ? -Math.floor(Math.log10(value)) : 0);

const toPlace = (value: number, decimals: number, round = Math.round) =>
  fixed(round(Number((value * 10 ** decimals).toFixed(6))) / 10 ** decimals, Math.max(decimals, 0));

/** Down to the first digit that its interval leaves in doubt. With none, only one is sure. */
export function estimate(value: number, ends?: readonly number[] | null): string {
  const [low, high] = ends ?? [];
  if (low === undefined || high === undefined)
    return `about ${toPlace(value, place(Number(value.toPrecision(1))))}`;
  const first = place(value);
  const decimals =
    high > value ? Math.min(Math.max(place(high - value), first), first + 2) : first + 2;
  const range = `${toPlace(low, decimals, Math.floor)} to ${toPlace(high, decimals, Math.ceil)}`;
  return `${toPlace(value, decimals)} (${range})`;
}

/** Only none is 0%, and only all is 100%. */
export function percent(share: Maybe): string {
  if (share == null) return MISSING;
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.999 && share < 1) return ">99.9%";
  return `${Number((share * 100).toFixed(1))}%`;
}

export const signed = (value: Maybe, show: (value: Maybe) => string = ms) =>
  (value != null && value > 0 ? "+" : "") + show(value);

export const interval = (ends: readonly number[] | null | undefined, show = ms) =>
  ends ? ends.map((end) => show(end)).join(" to ") : MISSING;

export function bytes(value: number): string {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(value, 1)) / 3));
  return `${brief(value / 1000 ** power)} ${["B", "kB", "MB", "GB"][power] ?? ""}`;
}

export function duration(seconds: number): string {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${fixed(seconds / 3600, 1)} h`;
}

export const when = (time: string) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });

export const count = (number: number, one: string, many = `${one}s`) =>
  `${whole(number)} ${number === 1 ? one : many}`;

/** A setting's value, as one line of text. */
export function label(value: unknown): string {
  if (value == null) return MISSING;
  if (Array.isArray(value)) return value.map(label).join(", ") || "none";
  return typeof value === "string" ? value : JSON.stringify(value);
}
