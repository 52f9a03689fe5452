/** Makes one message of the occurrences that share it. The controller and `notify test` both do so here. */
import { getSources } from "../argo/api/application.ts";
import type { NotificationSettings } from "../argo/notifications/config.ts";
import { MessageContent } from "../argo/notifications/content.ts";
import type { Service, ServiceType } from "../argo/notifications/services.ts";
import { type Occurrence, type RevisionSummary, summarize } from "../argo/notifications/summary.ts";
import { GoTime } from "../argo/template/time.ts";
import { raceAbort } from "../core/abort.ts";
import type { Fields } from "../core/json.ts";
import { SECOND } from "../core/units.ts";
import type { CommitMetadata } from "../source/fetch/git/commit.ts";
import { FULL_COMMIT } from "../source/fetch/git/refs.ts";
import { prepareAlertmanager } from "./services/alertmanager.ts";
import type { PreparedMessage, ServiceDriver } from "./services/driver.ts";
import { prepareEmail } from "./services/email.ts";
import { prepareGitHub } from "./services/github.ts";
import { preparePagerDuty } from "./services/pagerduty.ts";
import { prepareSlack } from "./services/slack.ts";
import { prepareTeamsWorkflows } from "./services/teams-workflows.ts";
import { prepareWebhook } from "./services/webhook.ts";

export interface MessageRequest extends NotificationSettings {
  readonly service: Service;
  readonly recipient: string;
  readonly templates: readonly string[];
  /** The first one's Application is the one that templates see, and whose project `project` is. */
  readonly occurrences: readonly [Occurrence, ...Occurrence[]];
  /** The controller's first namespace. */
  readonly namespace: string;
  readCommit(repoURL: string, commit: string): Promise<CommitMetadata>;
  readonly now: number;
}

const DRIVERS: { readonly [T in ServiceType]: ServiceDriver<T> } = {
  webhook: prepareWebhook,
  slack: prepareSlack,
  email: prepareEmail,
  "teams-workflows": prepareTeamsWorkflows,
  pagerdutyv2: preparePagerDuty,
  alertmanager: prepareAlertmanager,
  github: prepareGitHub,
};

/** A message goes without a commit's author rather than wait for long, since it may be about that very repository. */
const COMMIT_TIMEOUT = 5 * SECOND;
const MOST_COMMITS = 5;

const callDriver = <T extends ServiceType>(service: Service<T>, content: MessageContent): PreparedMessage =>
  DRIVERS[service.type](service, content);

function toTemplateCommit({ author = "", message = "", date = "", tags = [] }: Partial<CommitMetadata> = {}): Fields {
  return { Author: author, Message: message, Date: new GoTime(Date.parse(date) || 0), Tags: [...tags] };
}

/**
 * A template cannot wait for Git. So it is rendered with the commits of the occurrence, and once more if it has asked for
 * others.
 */
export async function prepareMessage(request: MessageRequest): Promise<PreparedMessage> {
  const { occurrences, config, service, readCommit } = request;
  const [occurrence] = occurrences;
  const commits = new Map<string, CommitMetadata | undefined>();
  const read = async (repoURL: string, revision: string): Promise<void> => {
    if (!FULL_COMMIT.test(revision)) return;
    const found = await raceAbort(readCommit(repoURL, revision), AbortSignal.timeout(COMMIT_TIMEOUT)).catch(
      () => undefined,
    );
    commits.set(revision, found ?? commits.get(revision));
  };
  const revisions = occurrence.revisions.slice(0, MOST_COMMITS);
  await Promise.all(revisions.map(({ repoURL, revision }) => read(repoURL, revision)));
  const described = revisions.map((each): RevisionSummary => {
    const commit = commits.get(each.revision);
    return { ...each, author: commit?.author, subject: commit?.message.split("\n")[0]?.slice(0, 200) };
  });
  const summary = summarize(occurrences, described, config.context.argocdUrl);
  const missed = new Set<string>();
  const getCommitMetadata = (revision: string): Fields => {
    if (!commits.has(revision)) missed.add(revision);
    return toTemplateCommit(commits.get(revision));
  };
  const build = () => callDriver(service, new MessageContent({ ...request, occurrence, summary, getCommitMetadata }));
  const message = build();
  if (missed.size === 0) return message;
  const repositories = getSources(occurrence.application.spec).flatMap(({ repoURL, chart }) =>
    repoURL && !chart ? repoURL : [],
  );
  await Promise.all(
    [...missed].slice(0, MOST_COMMITS).flatMap((revision) => repositories.map((url) => read(url, revision))),
  );
  return build();
}
