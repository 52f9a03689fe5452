/** Sync and rollback. Both show a preview, and then ask for exactly what it has shown. */
import { type ReactNode, useCallback, useEffect, useState } from "react";
import { formatCount } from "../../../core/wording.ts";
import type { AppView, SyncPreview } from "../../../query/view/protocol.ts";
import { type ApiFailure, postAction, requestPage } from "../api.ts";
import { Dialog } from "../dialog.tsx";
import { shortenRevision } from "../ranking.ts";
import { toAppPath } from "../route.ts";
import { Alert, EmptyState } from "../widgets.tsx";
import { Preview } from "./preview.tsx";

interface DeployProps {
  readonly view: AppView;
  /** The entry of the history to roll back to. Without it, this is a sync. */
  readonly historyId?: number;
}

function DeployDialog({ view, historyId, onClose }: DeployProps & { onClose(): void }): ReactNode {
  const { row, destination } = view;
  const path = `${toAppPath(row)}/preview${historyId === undefined ? "" : `?history=${historyId}`}`;
  const [loaded, setLoaded] = useState<SyncPreview | ApiFailure>();
  const [progress, setProgress] = useState<"asking" | ApiFailure>();
  const [choseToPrune, chooseToPrune] = useState<boolean>();
  const load = useCallback(() => {
    setLoaded(undefined);
    chooseToPrune(undefined);
    requestPage<SyncPreview>(path).then(setLoaded, setLoaded);
  }, [path]);
  useEffect(load, [load]);

  const preview = loaded instanceof Error ? undefined : loaded;
  const prunable = preview?.changes.filter(({ action }) => action === "prune").length ?? 0;
  const prune = prunable > 0 && (choseToPrune ?? preview?.prunesByPolicy ?? false);
  const revisions = preview?.revisions.map(({ revision }) => revision) ?? [];
  const deploy = async ({ specHash }: SyncPreview): Promise<void> => {
    setProgress("asking");
    const asking =
      historyId === undefined
        ? postAction(row, "sync", { revisions, specHash, prune })
        : postAction(row, "rollback", { id: historyId, prune });
    await asking.then(onClose, (failure: ApiFailure) => {
      setProgress(failure);
      if (failure.status === 409) load();
    });
  };
  const verb = historyId === undefined ? "Sync" : "Roll back";
  return (
    <Dialog title={`${verb} ${row.name}`} className="wide" onClose={onClose}>
      <p className="dim">
        {row.revision && (
          <>
            {row.failedRevision ? `The sync of ${row.failedRevision} has failed, on top of ` : "It runs "}
            <code>{row.revision}</code>.{" "}
          </>
        )}
        The diffs go from the cluster (−) to what would be deployed (+).
      </p>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard must be able to scroll it. */}
      <section className="dialog-body" aria-label="Preview" tabIndex={0}>
        {!loaded && <EmptyState tone="busy" title="Comparing with the cluster…" />}
        {loaded instanceof Error && (
          <EmptyState tone="warn" title="There is no preview">
            <p>{loaded.message}</p>
            <button type="button" onClick={load}>
              Try again
            </button>
          </EmptyState>
        )}
        {preview && <Preview preview={preview} home={destination?.namespace} />}
      </section>
      {progress instanceof Error && (
        <Alert>
          {progress.message} {progress.status === 409 && "Nothing was deployed, and the preview has been made again."}
        </Alert>
      )}
      <div className="dialog-foot">
        {prunable > 0 && (
          <label className="check">
            <input type="checkbox" checked={prune} onChange={({ target }) => chooseToPrune(target.checked)} />
            Prune: delete {formatCount(prunable, "object")}
          </label>
        )}
        <div className="buttons">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button
            type="button"
            className="primary"
            disabled={!preview || progress === "asking"}
            onClick={() => preview && deploy(preview)}
          >
            {verb} {revisions.length === 1 && `to ${revisions.map(shortenRevision).join()}`}
          </button>
        </div>
      </div>
    </Dialog>
  );
}

export function DeployButton(props: DeployProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const isSync = props.historyId === undefined;
  return (
    <>
      <button type="button" className={isSync ? "primary" : undefined} onClick={() => setOpen(true)}>
        {isSync ? "Sync…" : "Roll back…"}
      </button>
      {isOpen && <DeployDialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
