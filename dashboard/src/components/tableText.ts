/** A table as CSV or LaTeX. Users' text stays text in both. */

export type Value = string | number | null | undefined;

function field(value: Value): string {
  if (typeof value !== "string") return value == null ? "" : String(value);
  const inert = /^\s*[=+\-@]/.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export const csv = (rows: Value[][]) => rows.map((row) => `${row.map(field).join(",")}\n`).join("");

const LATEX: Record<string, string> = {
  "\\": "\\textbackslash{}",
  "~": "\\textasciitilde{}",
  "^": "\\textasciicircum{}",
  "<": "\\textless{}",
  ">": "\\textgreater{}",
  "|": "\\textbar{}",
  // After `\\`, LaTeX would read these as its arguments.
  "[": "{[}",
  "*": "{*}",
  "–": "--",
  "×": "$\\times$",
  "→": "$\\to$",
  "≥": "$\\geq$",
  "`": "\\textasciigrave{}",
};

const escaped = (text: string) =>
  text.replace(/\s+/g, " ").replace(/[\\~^<>|[*–×→≥`&%$#_{}]/g, (c) => LATEX[c] ?? `\\${c}`);

export function latex(title: string, rows: string[][], numeric: boolean[], notes: string[]) {
  const [head, ...body] = rows.map((row) => `${row.map(escaped).join(" & ")} \\\\`);
  return [
    "% Needs \\usepackage{booktabs}",
    "\\begin{table}",
    "\\centering",
    `\\caption{${escaped([`${title}.`, ...notes].join(" "))}}`,
    `\\begin{tabular}{${numeric.map((right) => (right ? "r" : "l")).join("")}}`,
    "\\toprule",
    head,
    "\\midrule",
    ...body,
    "\\bottomrule",
    "\\end{tabular}",
    "\\end{table}\n",
  ].join("\n");
}
