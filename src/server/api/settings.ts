/** The calls that read what an administrator has set up, as far as `argocd app` needs it. */
import * as z from "zod/mini";
import manifest from "../../../package.json" with { type: "json" };
import { hasPasswords } from "../../argo/auth/accounts.ts";
import { BUILT_IN_DEFAULT } from "../../argo/settings/projects.ts";
import { getText, mapStrings } from "../../core/json.ts";
import { fetchCapabilities } from "../../kube/discovery.ts";
import { withoutCredentials } from "../../source/url.ts";
import { createDenial, HttpError } from "../errors.ts";
import { type CallContext, defineCall, definePublicCall, TEXT } from "./call.ts";
import { compileSelection } from "./selection.ts";

export const getVersion = definePublicCall(z.unknown(), () => ({
  Version: `v${manifest.version}`,
  ExtraBuildInfo: "Fairlead",
}));

/** What `argocd` takes to mark an app's objects as it compares them. `grpc/diff.ts` marks the live ones to match. */
const TRACKING = { appLabelKey: "argocd.argoproj.io/instance", trackingMethod: "annotation" };

/** With no login, it says only how to sign in. */
export const getSettings = definePublicCall(z.unknown(), async (_, { services: { auth, namespaces }, caller }) => {
  const { urls, oidc, accounts, kustomizeBuildOptions } = auth.settings;
  const isAdmitted = await caller.identify().then(Boolean, () => false);
  return {
    url: urls[0],
    oidcConfig: oidc && {
      ...{ name: oidc.name, issuer: oidc.issuer, clientID: oidc.clientID, cliClientID: oidc.cliClientID },
      ...{ scopes: oidc.requestedScopes, idTokenClaims: oidc.requestedIDTokenClaims, enablePKCEAuthentication: true },
    },
    userLoginsDisabled: !hasPasswords(accounts),
    ...(isAdmitted && {
      ...{ controllerNamespace: namespaces[0], appsInAnyNamespaceEnabled: namespaces.length > 1, ...TRACKING },
      kustomizeOptions: { BuildOptions: kustomizeBuildOptions },
    }),
  };
});

const PROJECT = z.object({ name: z._default(z.string(), BUILT_IN_DEFAULT.name) });

async function readProject({ name }: z.infer<typeof PROJECT>, { services: { auth, namespaces }, caller }: CallContext) {
  const [namespace] = namespaces;
  // `argocd app get` asks for the project in passing, so the refusal names the right.
  if (!(await caller.identify()).may("getProject", { type: "application", namespace, name, project: name }))
    throw new HttpError(403, `permission denied: projects, get, ${name}`);
  const project = [...auth.settings.projects, BUILT_IN_DEFAULT].find((each) => each.name === name);
  if (!project) throw new HttpError(404, `appprojects.argoproj.io "${name}" not found`);
  return { metadata: { name, namespace, labels: project.labels }, spec: mapStrings(project.spec, withoutCredentials) };
}

export const getProject = defineCall(PROJECT, readProject);

export const getDetailedProject = defineCall(PROJECT, async (request, context) => ({
  project: await readProject(request, context),
}));

/**
 * A cluster's version and APIs, with which `argocd` renders a local chart. It is for whoever may see an Application that
 * names the cluster in this way.
 */
export const getCluster = defineCall(z.object({ server: TEXT, name: TEXT }), async (request, context) => {
  const [{ viewer }, principal] = [context.services, await context.caller.identify()];
  const selectAll = compileSelection({ project: [], projects: [] }, context.services);
  return viewer.host.read(async (scope) => {
    const { entries } = await scope.use(viewer.overview);
    const key = request.server ? "server" : "name";
    const application = [...selectAll(entries, principal).values()].find(
      ({ spec }) => request[key] && getText(spec, "destination", key) === request[key],
    );
    if (!application) throw createDenial();
    const { cluster } = await viewer.access.openDestination(application, scope);
    const { kubeVersion, apiVersions } = await fetchCapabilities(cluster, { signal: scope.signal });
    return { ...request, info: { serverVersion: kubeVersion, apiVersions } };
  }, context.signal);
});
