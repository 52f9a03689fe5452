import { type ReactNode, useState } from "react";
import type { AppTarget } from "../../../query/view/model.ts";
import { type ApiFailure, postAction } from "../api.ts";
import { Dialog } from "../dialog.tsx";
import { Alert } from "../widgets.tsx";

/** The actions that need no preview. Each question ends with the name of the app. */
const ACTIONS = {
  refresh: {
    request: "refresh",
    label: "Refresh",
    question: "Refresh",
    effect: "The controller compares it with its source again. If it is automated, that may start a sync.",
  },
  terminate: {
    request: "terminate",
    label: "Terminate",
    question: "Terminate the sync of",
    effect: "The sync stops where it is. What it has applied stays, so the app may be left between two revisions.",
  },
  withdraw: {
    request: "terminate",
    label: "Withdraw",
    question: "Withdraw the request for",
    effect: "The request is removed, and no controller will run it.",
  },
  confirm: {
    request: "confirm",
    label: "Confirm",
    question: "Confirm the pruning for",
    effect: "The sync deletes the objects that have left the source and ask for a confirmation.",
  },
  pause: {
    request: "pause",
    label: "Pause",
    question: "Pause the rollout of",
    effect: "No further Application of the set starts to sync until the rollout is resumed.",
  },
  resume: {
    request: "resume",
    label: "Resume",
    question: "Resume the rollout of",
    effect: "The Applications whose turn it is start to sync.",
  },
} as const;

interface ConfirmProps {
  readonly target: AppTarget;
  readonly action: keyof typeof ACTIONS;
}

function Confirmation({ target, action, onClose }: ConfirmProps & { onClose(): void }): ReactNode {
  const { request, label, question, effect } = ACTIONS[action];
  const [progress, setProgress] = useState<"asking" | ApiFailure>();
  const confirm = (): Promise<void> => {
    setProgress("asking");
    return postAction(target, request, {}).then(onClose, setProgress);
  };
  return (
    <Dialog title={`${question} ${target.name}?`} onClose={onClose}>
      <p>{effect}</p>
      {progress instanceof Error && <Alert>{progress.message}</Alert>}
      <div className="buttons">
        <button type="button" onClick={onClose}>
          Cancel
        </button>
        <button
          type="button"
          className={action === "terminate" ? "primary bad" : "primary"}
          disabled={progress === "asking"}
          onClick={confirm}
        >
          {label}
        </button>
      </div>
    </Dialog>
  );
}

/** A button for an action, which says what it will do and asks first. */
export function ConfirmButton(props: ConfirmProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        {ACTIONS[props.action].label}…
      </button>
      {isOpen && <Confirmation {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
