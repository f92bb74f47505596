import { api, byId } from "../api/client";
import type { Progress } from "../api/schema";
import { Badge } from "../components/Badge";
import { JobProgress } from "../components/JobProgress";
import { useModelled } from "../launch/choices";
import { nameOf } from "./cells";

export function RunProgress({ progress }: { progress: Progress }) {
  const cancel = api.useMutation("post", "/api/runs/{id}/cancel");
  const modelled = useModelled();
  return (
    <JobProgress
      progress={progress}
      cancel={() => cancel.mutateAsync(byId(progress.id))}
      error={cancel.error}
    >
      <ul className="progress" aria-label="Cells">
        {progress.cells.map((cell) => (
          <li key={cell.id} title={cell.reason ?? undefined}>
            <strong>{nameOf({ ...cell, modelled })}</strong>
            <progress
              aria-label={nameOf(cell)}
              max={progress.rounds}
              value={cell.finishedRounds + (cell.active ? (cell.share ?? 0) : 0)}
            />
            <span className="row">
              <span className="muted">
                {cell.finishedRounds} of {progress.rounds} rounds
              </span>
              {cell.active && <Badge kind="running" />}
              {cell.status && <Badge kind={cell.status} />}
            </span>
          </li>
        ))}
      </ul>
    </JobProgress>
  );
}
