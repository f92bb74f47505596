import type { Upload } from "../api/schema";
import { when } from "../format";

export const nameOf = ({ name, traffic }: Upload) =>
  traffic?.anonymized ? `${name} (anonymised)` : name;

/** By reference. Namesakes are told apart by their time and id. */
export function namesOf(uploads: Upload[]): Map<string, string> {
  const names = uploads.map(nameOf);
  const unique = (upload: Upload, name = nameOf(upload)) =>
    names.indexOf(name) === names.lastIndexOf(name)
      ? name
      : `${name}, ${when(upload.created)}, ${upload.id.slice(0, 8)}`;
  return new Map(uploads.map((upload) => [upload.reference, unique(upload)]));
}
