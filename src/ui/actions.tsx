import { type FormEvent, type ReactNode, useRef, useState } from "react";
import type { Target } from "../view/model.ts";
import { request } from "./api.ts";
import { Icon } from "./marks.tsx";
import { pathOf } from "./route.ts";

const ACTIONS = {
  refresh: {
    label: "Refresh",
    effect: "The controller compares it with its source again. If it is automated, that may start a sync.",
  },
  sync: { label: "Sync", effect: "The controller applies its source to the cluster, and runs its hooks." },
};

function Action({ target, action }: { target: Target; action: keyof typeof ACTIONS }): ReactNode {
  const { label, effect } = ACTIONS[action];
  const dialog = useRef<HTMLDialogElement>(null);
  const [progress, setProgress] = useState<"asking" | Error>();
  const confirm = async (event: FormEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const prune = new FormData(event.currentTarget).has("prune");
    setProgress("asking");
    await request(`${pathOf(target)}/${action}?prune=${prune}`, { method: "POST" }).then(
      () => dialog.current?.close(),
      setProgress,
    );
  };
  const reset = (): void => {
    dialog.current?.querySelector("form")?.reset();
    setProgress(undefined);
  };
  return (
    <>
      <button
        type="button"
        className={action === "sync" ? "primary" : undefined}
        onClick={() => dialog.current?.showModal()}
      >
        {label}…
      </button>
      <dialog ref={dialog} className="card" aria-label={label} onClose={reset}>
        <form onSubmit={confirm}>
          <h2>
            {label} {target.namespace}/{target.name}?
          </h2>
          <p>{effect}</p>
          {action === "sync" && (
            <label>
              <input type="checkbox" name="prune" /> Also delete the objects that are no longer in the source
            </label>
          )}
          {progress instanceof Error && (
            <p className="note warn" role="alert">
              <Icon tone="warn" /> {progress.message}
            </p>
          )}
          <div className="buttons">
            <button type="button" onClick={() => dialog.current?.close()}>
              Cancel
            </button>
            <button type="submit" className="primary" disabled={progress === "asking"}>
              {progress === "asking" ? "Asking…" : label}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}

export function Actions({ target }: { target: Target }): ReactNode {
  if (target.type !== "application" || document.getElementById("root")?.dataset.actions !== "true") return null;
  return (
    <div className="buttons">
      <Action target={target} action="refresh" />
      <Action target={target} action="sync" />
    </div>
  );
}
