import type { ReactNode } from "react";

import type { Progress } from "../api/schema";
import { count, duration } from "../format";
import { Card } from "./Card";
import { Failure } from "./States";

interface Props {
  progress: Omit<Progress, "cells" | "rounds">;
  cancel: () => void;
  error: unknown;
  children?: ReactNode;
}

function stage({ state, ahead, cancelling, stage }: Props["progress"]): string {
  if (cancelling) return "Cancelling";
  if (state !== "queued") return stage ?? "Running";
  return ahead ? `Queued behind ${count(ahead, "other")}, so that none disturbs another` : "Queued";
}

/** Of a run or a study. */
export function JobProgress({ progress, cancel, error, children }: Props) {
  const { elapsedSeconds: elapsed, expectedSeconds: expected } = progress;
  const button = progress.cancellable && (
    <button disabled={progress.cancelling} onClick={cancel}>
      Cancel
    </button>
  );
  return (
    <Card title="Progress" actions={button} notes={progress.messages}>
      <Failure error={error} />
      <p>
        <span role="status">{stage(progress)}</span>
        <span className="muted">
          {elapsed != null && ` · ${duration(elapsed)} so far`}
          {expected != null && ` · about ${duration(expected)} once its zones are signed`}
        </span>
      </p>
      <progress aria-label="The whole" value={progress.share ?? undefined} />
      {children}
    </Card>
  );
}
