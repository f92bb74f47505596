import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { asBody, asForm, http } from "../api/client";
import type { Upload } from "../api/schema";
import { FileButton } from "../components/controls";
import { Failure } from "../components/States";

interface Props {
  kind: Upload["kind"];
  /** A zone's, where the form has a field of its own for it. */
  origin?: string;
  onStored?: (upload: Upload) => void;
}

const NAMES = {
  zone: "Upload a zone file",
  traffic: "Upload a capture",
  paths: "Upload measured paths",
};

/** How traffic is read, as by `pqdns import`: each option, its label and its type. */
const READING = [
  ["port", "A capture's port, if not 53", "number"],
  ["server", "Only queries to these server addresses", "text"],
  ["rate", "A list's rate, in queries a second", "number"],
  ["clients", "A list's clients", "number"],
] as const;

type Typed = Partial<Record<(typeof READING)[number][0] | "origin", string>>;

async function send(kind: Upload["kind"], files: [File, ...File[]], typed: Typed, hide: boolean) {
  const name = files[0].name.slice(0, 200);
  if (kind === "zone") {
    const query = { name, origin: typed.origin?.trim() || undefined };
    return http.POST("/api/uploads/zone", { params: { query }, ...asBody(files[0]) });
  }
  if (kind === "paths") {
    return http.POST("/api/uploads/paths", { params: { query: { name } }, ...asBody(files[0]) });
  }
  const number = (text = "") => (text ? Number(text) : undefined);
  const query = {
    anonymize: hide,
    port: number(typed.port),
    server: typed.server?.match(/[^\s,;]+/g) ?? undefined,
    rate: number(typed.rate),
    clients: number(typed.clients),
  };
  return http.POST("/api/uploads/traffic", { params: { query }, ...asForm(files) });
}

/** Several files of traffic become one upload. */
export function UploadButton({ kind, origin, onStored }: Props) {
  const [typed, setTyped] = useState<Typed>({});
  const [anonymize, setAnonymize] = useState(false);
  const upload = useMutation({
    mutationFn: (files: [File, ...File[]]) => send(kind, files, { origin, ...typed }, anonymize),
  });
  const input = (key: keyof Typed, label: string, type: string) => (
    <label key={key} className="select">
      {label}
      <input
        type={type}
        value={typed[key] ?? ""}
        onChange={({ target }) => setTyped({ ...typed, [key]: target.value })}
      />
    </label>
  );
  const options =
    kind === "traffic"
      ? READING.map(([key, label, type]) => input(key, label, type))
      : kind === "zone" &&
        origin === undefined &&
        input("origin", "Origin, if the file has none", "text");
  return (
    <>
      <FileButton
        name={NAMES[kind]}
        busy={upload.isPending}
        multiple={kind === "traffic"}
        onFile={(...files) =>
          upload.mutate(files, { onSuccess: ({ data }) => data && onStored?.(data) })
        }
      />
      {kind === "traffic" && (
        <label>
          <input
            type="checkbox"
            checked={anonymize}
            onChange={({ target }) => setAnonymize(target.checked)}
          />{" "}
          Anonymise its names when uploading
        </label>
      )}
      <Failure error={upload.error} />
      {options && (
        // A refusal often names one of them.
        <details className="reading-options" open={upload.isError || undefined}>
          <summary>{kind === "zone" ? "Its origin" : "Port and other options"}</summary>
          <div className="fields">{options}</div>
        </details>
      )}
    </>
  );
}
