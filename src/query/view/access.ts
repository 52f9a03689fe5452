/** How the page reaches an Application's destination and its sources: as its user in `ui`, and as the controller in `server`. */
import type { Application } from "../../argo/api/application.ts";
import type { CommitMetadata } from "../../source/fetch/git/commit.ts";
import type { InspectedApplication } from "../inspect/inspector.ts";
import type { RenderedApplication } from "../inspect/render.ts";
import type { Destination } from "../why/explanation.ts";
import type { QueryScope } from "./live-query.ts";

export interface RenderedSources {
  readonly inspected: InspectedApplication;
  readonly rendered: RenderedApplication;
  readCommit(repoURL: string, commit: string): Promise<CommitMetadata>;
}

export interface ApplicationAccess {
  /** Whether people see through it who lack its rights in the cluster, so that they must get no more than their app. */
  readonly isShared: boolean;
  /** It rejects if the destination cannot be reached, or the project does not allow it. */
  openDestination(application: Application, scope: QueryScope): Promise<Destination>;
  /** Renders the sources as they are now. What `use` is given holds until it has ended. */
  withRender<T>(
    application: Application,
    signal: AbortSignal,
    use: (sources: RenderedSources) => Promise<T>,
  ): Promise<T>;
}
