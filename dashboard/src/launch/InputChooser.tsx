import { api } from "../api/client";
import type { Upload } from "../api/schema";
import { Options } from "../components/controls";
import { distinct } from "../lists";
import { runName } from "../run/names";
import { namesOf } from "../uploads/names";
import { UploadButton } from "../uploads/UploadButton";
import { useChoices } from "./choices";
import type { Wiring } from "./fields";

interface Props extends Wiring {
  value: string;
  onChange: (reference: string) => void;
}

interface InputProps extends Props {
  kind: Upload["kind"];
  /** For a zone file that does not give its own. */
  origin?: string;
  fallback: string;
  /** In place of all that are shipped. */
  samples?: string[];
}

const SHIPPED = { zone: "zones", traffic: "traffic", paths: "profiles" } as const;

export function InputChooser(props: InputProps) {
  const { kind, origin, fallback, samples, value, onChange, ...wiring } = props;
  const shipped = useChoices().data?.[SHIPPED[kind]] ?? [];
  const uploads = api.useQuery("get", "/api/uploads").data?.filter((up) => up.kind === kind) ?? [];
  const names = namesOf(uploads);
  const references = distinct(["", ...names.keys(), ...(samples ?? shipped), value]);
  const unnamed = (reference: string) =>
    reference
      .replace(/^builtin:/, "Sample: ")
      .replace(/^store:(\w{8})\w+$/, "An upload that is not here ($1…)") ||
    `${fallback || "none"} (default)`;
  return (
    <div className="row">
      <select {...wiring} value={value} onChange={({ target }) => onChange(target.value)}>
        <Options options={references.map((r) => [r, names.get(r) ?? unnamed(r)])} />
      </select>
      <UploadButton kind={kind} origin={origin} onStored={({ reference }) => onChange(reference)} />
    </div>
  );
}

export function RunChooser({ value, onChange, ...wiring }: Props) {
  const runs = api.useQuery("get", "/api/runs").data?.filter((run) => run.state === "done") ?? [];
  return (
    <select {...wiring} value={value} onChange={({ target }) => onChange(target.value)}>
      <Options
        options={[["", "(none)"], ...runs.map((run) => [run.id, runName(run, runs)] as const)]}
      />
    </select>
  );
}
