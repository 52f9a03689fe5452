/** The actions that an app offers, as far as its state and the viewer's rights allow. */
import type { ReactNode } from "react";
import type { AppView } from "../../../query/view/protocol.ts";
import { Callout } from "../cause.tsx";
import { shortenRevision } from "../ranking.ts";
import { getTone } from "../widgets.tsx";
import { ConfirmButton } from "./confirm.tsx";
import { DeployButton } from "./deploy.tsx";

export function ActionBar({ view }: { view: AppView }): ReactNode {
  const { row, may, rollout } = view;
  const isRunning = row.phase === "running" && !row.isDeletion;
  const steering = rollout?.isPaused ? "resume" : "pause";
  return (
    <div className="buttons">
      {may.refresh && <ConfirmButton target={row} action="refresh" />}
      {may.sync && isRunning && <ConfirmButton target={row} action="terminate" />}
      {may.sync && <DeployButton view={view} />}
      {may.pause && rollout && <ConfirmButton key={steering} target={row} action={steering} />}
    </div>
  );
}

export function WaitingRequestNotice({ view: { row, may } }: { view: AppView }): ReactNode {
  if (!row.request) return null;
  const { type, by, revision, prunes } = row.request;
  return (
    <Callout
      tone="later"
      heading="Waiting request"
      action={may.sync && <ConfirmButton target={row} action="withdraw" />}
    >
      <h2>
        {by ?? "Someone"} has asked for a {type}
        {revision && ` to ${shortenRevision(revision)}`}
      </h2>
      <p>
        No controller has begun it yet. When one does, {prunes ? <strong>it will prune</strong> : "it will not prune"}.
      </p>
    </Callout>
  );
}

/** What a running sync waits for, where that is no object of the app. */
export function RunningNotice({ view: { row, may, operation, troubles } }: { view: AppView }): ReactNode {
  const [headline] = operation?.message?.split("\n") ?? [];
  if (row.phase !== "running" || !headline || (troubles.length > 0 && !row.awaitsConfirmation)) return null;
  const action = row.awaitsConfirmation && may.confirm && <ConfirmButton target={row} action="confirm" />;
  return (
    <Callout tone="later" heading="Syncing" action={action}>
      <p>{headline}</p>
    </Callout>
  );
}

export function RolloutNotice({ view: { rollout, troubles } }: { view: AppView }): ReactNode {
  if (!rollout) return null;
  // After its first sentence, a stopped rollout's message repeats the root cause that the page shows below it.
  const [summary] = rollout.message.split(rollout.phase === "Stopped" && troubles.length > 0 ? /(?<=\.) |\n/ : "\n");
  return (
    <Callout tone={getTone(rollout.phase)} heading={`Rollout ${rollout.phase.toLowerCase()}`}>
      <p>{summary}</p>
    </Callout>
  );
}
