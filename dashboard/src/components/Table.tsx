import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { http } from "../api/client";
import { download } from "../download";
import { label, MISSING, type Maybe } from "../format";
import { Card, Scrolling } from "./Card";
import { Failure } from "./States";
import { csv, type Value } from "./tableText";

/** Of the column that must stay beside every figure. */
export const CAVEATS_HEADER = "Caveats";

export interface Column<Row> {
  header: string;
  text: (row: Row) => string;
  /** What CSV holds in place of the text: the figure, unrounded. */
  raw?: (row: Row) => Value;
  /** An interval, which CSV holds as two columns of numbers. */
  ends?: (row: Row) => readonly number[] | null | undefined;
  /** What the page shows in place of the text. */
  show?: (row: Row) => ReactNode;
  numeric?: boolean;
  /** Left out if no row has anything in it. */
  optional?: boolean;
  /** Holds sentences, which may wrap. */
  prose?: boolean;
}

export function figures<Row>(
  header: string,
  raw: (row: Row) => Maybe,
  format: (value: Maybe) => string,
): Column<Row> {
  return { header, raw, text: (row) => format(raw(row)), numeric: true, optional: true };
}

interface Props<Row> {
  title: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  notes?: string[];
  rowClass?: (row: Row) => string | undefined;
  /** Its figures are text, so CSV is left to an export that has them unrounded. */
  rounded?: boolean;
  /** Controls, shown above the table. */
  children?: ReactNode;
}

export function Table<Row>({ title, rows, notes = [], rowClass, children, ...given }: Props<Row>) {
  const columns = given.columns.filter(
    (column) => !column.optional || rows.some((row) => !["", MISSING].includes(column.text(row))),
  );
  const saveCsv = () => {
    const headers = columns.flatMap(({ header, ends }) =>
      ends ? [`${header}, low`, `${header}, high`] : header,
    );
    const values = rows.map((row) =>
      columns.flatMap(({ ends, raw, text }) =>
        ends ? [ends(row)?.[0], ends(row)?.[1]] : (raw ?? text)(row),
      ),
    );
    download(title, "csv", "text/csv", csv([headers, ...values]));
  };
  // The service lays it out, as it does the command line's.
  const latex = useMutation({
    mutationFn: async () => {
      const named = columns.findIndex((column) => column.numeric);
      const body = {
        title,
        headers: columns.map(({ header }) => (header === CAVEATS_HEADER ? "note" : header)),
        textColumns: named < 0 ? columns.length : named,
        rows: rows.map((row) => columns.map((column) => column.text(row))),
        notes,
      };
      const { data = "" } = await http.POST("/api/latex", { body, parseAs: "text" });
      download(title, "tex", "text/x-tex", data);
    },
  });
  const look = (column: Column<Row>) =>
    column.numeric ? "number" : column.prose ? "prose" : undefined;
  const actions = (
    <>
      {!given.rounded && (
        <button className="small" onClick={saveCsv}>
          CSV
        </button>
      )}
      <button className="small" onClick={() => latex.mutate()}>
        LaTeX
      </button>
    </>
  );
  return (
    <Card title={title} notes={notes} actions={rows.length > 0 && actions}>
      <Failure error={latex.error} />
      {children}
      {rows.length === 0 ? (
        <p className="muted">There are none.</p>
      ) : (
        <Scrolling name={title}>
          <table>
            <thead>
              <tr>
                {columns.map((column, n) => (
                  <th key={n} scope="col" className={look(column)}>
                    {column.header}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.map((row, r) => (
                <tr key={r} className={rowClass?.(row)}>
                  {columns.map((column, n) => (
                    <td key={n} className={look(column)}>
                      {(column.show ?? column.text)(row)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </Scrolling>
      )}
    </Card>
  );
}

function flattened(value: unknown, key: string): [string, unknown][] {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return [[key, value]];
  return Object.entries(value).flatMap(([k, v]) => flattened(v, key ? `${key}.${k}` : k));
}

/** Nested settings, as dotted keys and their values. */
export function Pairs({ title, of }: { title: string; of: object }) {
  return (
    <Table
      title={title}
      rows={flattened(of, "").filter(([, value]) => value != null)}
      columns={[
        { header: "Key", text: ([key]) => key },
        { header: "Value", text: ([, value]) => label(value), prose: true },
      ]}
    />
  );
}
