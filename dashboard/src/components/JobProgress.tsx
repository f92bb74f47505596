import type { ReactNode } from "react";

import { useReachable } from "../api/client";
import type { Progress } from "../api/schema";
import { count, duration } from "../format";
import { Card } from "./Card";
import { Once } from "./controls";
import { Failure } from "./States";

interface Props {
  progress: Omit<Progress, "cells" | "rounds">;
  cancel: () => Promise<unknown>;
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
  if (!useReachable()) {
    return (
      <Card title="Progress">
        <p className="notice warn" role="status">
          The service has stopped answering, so its progress is unknown. This page goes on when the
          service is back.
        </p>
      </Card>
    );
  }
  const button = progress.cancellable && (
    <Once name="Cancel" disabled={progress.cancelling} act={cancel} />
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
