/** GitHub, as an App: statuses, deployments, check runs, comments on pull requests and repository dispatches. */
import type { MessageContent } from "../../argo/notifications/content.ts";
import type { ServiceOptions } from "../../argo/notifications/services.ts";
import { toFullName } from "../../argo/notifications/variables.ts";
import { FairleadError } from "../../core/errors.ts";
import { type Fields, getList, getNumber, getText } from "../../core/json.ts";
import type { ScmApi } from "../../scm/api.ts";
import { DRIVERS } from "../../scm/providers/drivers.ts";
import { toApiUrl } from "../../scm/pull-request.ts";
import { cutDescription, toRepoPath } from "../../scm/statuses.ts";
import { FULL_COMMIT } from "../../source/fetch/git/refs.ts";
import { parseRepoAddress, trimSlashes } from "../../source/url.ts";
import { withScmApi } from "../scm.ts";
import type { SendContext, ServiceDriver } from "./driver.ts";

const ACCESS = "The App needs the permission to write what the template asks for.";
const STATES = { error: "failure", info: "pending", success: "success" };
const FIRST_SOURCE = "{{ (.app.spec.source | default (.app.spec.sources | default list | first)).repoURL }}";
const FIRST_REVISION =
  "{{ with .app.status.operationState.syncResult }}{{ .revision | default (.revisions | default list | first) }}{{ end }}";

type GitHubMessage = ReturnType<typeof buildMessage>;

function buildMessage(content: MessageContent) {
  const read = (name: string) => (content.get("github", name) ? content.renderMap(["github", name]) : undefined);
  const { summary } = content;
  const description = cutDescription(content.isBuiltIn ? summary.cause || summary.title : content.renderText());
  const builtIn = {
    state: STATES[summary.severity],
    label: `fairlead/${content.instanceName}`,
    targetURL: summary.url,
  };
  // No later message would end the `pending` of these two.
  const isOfNoCommit = summary.trigger === "on-created" || summary.trigger === "on-deleted";
  const status = content.get("github") ? read("status") : isOfNoCommit ? undefined : builtIn;
  const commit = content.get("github") ? undefined : summary.commits.find(({ revision }) => FULL_COMMIT.test(revision));
  const repoURL = commit?.repoURL || content.render(["github", "repoURLPath"], {}, FIRST_SOURCE);
  const [deployment, comment, checkRun] = ["deployment", "pullRequestComment", "checkRun"].map(read);
  const option = (name: string): unknown => content.get("github", "deployment", name);
  const output = content.get("github", "checkRun", "output")
    ? content.renderMap(["github", "checkRun", "output"])
    : undefined;
  const eventType = content.render(["github", "repositoryDispatch", "event_type"]);
  return {
    repository: toFullName(repoURL),
    host: content.get("github", "repoURLPath") ? undefined : parseRepoAddress(repoURL.trim())?.host,
    revision: commit?.revision ?? content.render(["github", "revisionPath"], {}, FIRST_REVISION).trim(),
    status: status && {
      state: status.state,
      context: status.label,
      target_url: status.targetURL || undefined,
      description,
    },
    deployment: deployment && {
      request: {
        ref: deployment.reference,
        environment: deployment.environment,
        required_contexts: option("requiredContexts"),
        auto_merge: option("autoMerge") ?? true,
        transient_environment: option("transientEnvironment") ?? false,
      },
      status: {
        state: deployment.state,
        environment: deployment.environment,
        log_url: deployment.logURL,
        environment_url: deployment.environmentURL,
        description,
      },
    },
    comment: comment && { body: comment.content ?? "", tag: comment.commentTag },
    checkRun: checkRun && {
      ...(checkRun.conclusion && { status: "completed" }),
      ...checkRun,
      output,
      external_id: "argocd-notifications",
    },
    dispatch: eventType
      ? {
          event_type: eventType,
          client_payload: content.renderJson(["github", "repositoryDispatch", "client_payload"]),
        }
      : undefined,
  };
}

async function updateDeployment(
  api: ScmApi,
  root: string,
  revision: string,
  { request, status }: NonNullable<GitHubMessage["deployment"]>,
) {
  const ref = request.ref ?? revision;
  const query = new URLSearchParams({ ref, ...(request.environment && { environment: request.environment }) });
  const [known] = getList(await api.send("GET", `${root}/deployments?${query}`));
  const id = getNumber(known ?? (await api.send("POST", `${root}/deployments`, { ...request, ref })), "id");
  if (!id) throw api.toOddAnswerError("deployment");
  await api.send("POST", `${root}/deployments/${id}/statuses`, status);
}

/** Comments on each pull request of the commit. A comment with a tag takes the place of the last one that has it. */
async function upsertComments(api: ScmApi, { repository, revision, comment }: GitHubMessage): Promise<void> {
  const { createClient, commentLimit } = DRIVERS.github;
  const client = createClient(api, repository);
  const mark = comment?.tag ? `\n<!-- argocd-notifications ${comment.tag} -->` : "";
  const body = comment?.body.slice(0, commentLimit - mark.length) + mark;
  for (const pull of await api.list(`${toRepoPath(repository)}/commits/${revision}/pulls?per_page=100`)) {
    const number = getNumber(pull, "number") ?? 0;
    const earlier = mark ? await client.listComments(number) : [];
    const own = earlier.find(({ author, body }) => author?.endsWith("[bot]") && body.includes(mark.trim()));
    await (own ? client.updateComment(number, own.id, body) : client.createComment(number, body));
  }
}

/** What may be repeated with no harm goes first, since a failure has all of it sent again. */
async function deliver(api: ScmApi, message: GitHubMessage): Promise<void> {
  const { repository, revision, status, deployment, comment, checkRun, dispatch } = message;
  const root = toRepoPath(repository);
  const post = (path: string, body: Fields) => api.send("POST", `${root}/${path}`, body);
  if (status) await post(`statuses/${revision}`, status);
  if (deployment) await updateDeployment(api, root, revision, deployment);
  if (checkRun) await post("check-runs", { ...checkRun, head_sha: revision });
  if (comment) await upsertComments(api, message);
  if (dispatch) await post("dispatches", dispatch);
}

function toLogin(options: ServiceOptions<"github">, { config }: SendContext) {
  const {
    appID: id,
    installationID: installationId,
    privateKey,
    enterpriseBaseURL,
    insecureSkipVerify: insecure,
  } = options;
  const base = trimSlashes(enterpriseBaseURL ?? "https://github.com");
  const apiUrl = /\/api\/v3$|\/\/api\./.test(base) ? base : toApiUrl("github", base);
  const ca = getText(config.authorities, new URL(apiUrl).hostname);
  const credentials = { githubApp: { id, installationId, privateKey, apiUrl, ca }, ca, insecure };
  return { apiUrl, repoURL: base, credentials, tokenSource: "the service github", accessAdvice: ACCESS };
}

const withoutPrefix = (host: string): string => host.replace(/^(?:api|ssh|www)\./, "");

export const prepareGitHub: ServiceDriver<"github"> = ({ options }, content) => {
  const message = buildMessage(content);
  if (!/^(?!\.+\/)[\w.-]+\/(?!\.+$)[\w.-]+$/.test(message.repository))
    throw new FairleadError("input", "repoURLPath does not give the URL of a repository on GitHub.");
  const own = new URL(options.enterpriseBaseURL ?? "https://github.com").hostname;
  if (message.host !== undefined && withoutPrefix(message.host) !== withoutPrefix(own))
    throw new FairleadError("input", `Its repository is on ${message.host}, and the service is for ${own}.`);
  if (!/^\w[\w.+-]*$/.test(message.revision)) throw new FairleadError("input", "revisionPath does not give a commit.");
  return {
    payload: message,
    send: (context) => withScmApi(toLogin(options, context), context.signal, (api) => deliver(api, message)),
  };
};
