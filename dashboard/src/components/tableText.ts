/** A table as CSV. Users' text stays text, which a spreadsheet does not run. */

export type Value = string | number | null | undefined;

function field(value: Value): string {
  if (typeof value !== "string") return value == null ? "" : String(value);
  const inert = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export const csv = (rows: Value[][]) => rows.map((row) => `${row.map(field).join(",")}\n`).join("");
