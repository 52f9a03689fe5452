import { memoize } from "../../core/collections.ts";
import { getText, getTexts } from "../../core/json.ts";
import { getTargetRevision } from "../../core/revision.ts";
import { toRepoIdentity } from "../../source/url.ts";
import { type Application, getSources } from "../api/application.ts";
import { getRefreshRequest } from "../api/operation.ts";
import { parseSourceProgress, type SourceCommit } from "../api/progress.ts";
import { parseRolloutState, type Revisions, type RolloutState } from "../api/rollout.ts";
import { hashSpec, isObserved } from "../status/staleness.ts";

export interface RolloutMember {
  /** What each source follows. Sources with the same text here are at the same revision once both have looked. */
  readonly branches: readonly string[];
  /** The latest revisions, as it last compared them. */
  readonly latest: Revisions;
  readonly commits: readonly SourceCommit[];
  /** Undefined until the controller has reported on its present spec. */
  readonly state?: RolloutState;
  /** Whether its last sync has failed or been rolled back, or it is Degraded. */
  readonly hasFailed: boolean;
  /** Whether an operation or a refresh is open, so that its status is about to change. */
  readonly isBusy: boolean;
}

const MEMBERS = new WeakMap<Application, RolloutMember>();

function toBranch(source: unknown): string {
  const [repoURL = "", chart, targetRevision, tagPrefix] = ["repoURL", "chart", "targetRevision", "tagPrefix"].map(
    (field) => getText(source, field),
  );
  return [toRepoIdentity(repoURL), chart, getTargetRevision({ targetRevision, tagPrefix })].join(" ");
}

/** Reads an Application once for each of its versions. Its spec and its status need not have been checked. */
export function toRolloutMember(application: Application): RolloutMember {
  return memoize(MEMBERS, application, () => {
    const state = parseRolloutState(application);
    const [several, one] = [
      getTexts(application.status, "sync", "revisions"),
      getText(application.status, "sync", "revision"),
    ];
    return {
      branches: [getSources(application.spec)].flat().map(toBranch),
      latest: several.length > 0 ? several : one ? [one] : [],
      commits: parseSourceProgress(application)?.commits ?? [],
      state: isObserved(application) && state?.spec === hashSpec(application) ? state : undefined,
      hasFailed: state?.hasFailed === true || getText(application.status, "health", "status") === "Degraded",
      isBusy: application.operation !== undefined || getRefreshRequest(application) !== undefined,
    };
  });
}
