/** The calls that create, change and delete an Application. */
import * as z from "zod/mini";
import { type Application, getSources, isEquivalent } from "../../argo/api/application.ts";
import { applyEdit, type Declaration, toDeclaration } from "../../argo/api/edit.ts";
import { APPLICATIONS } from "../../argo/api/names.ts";
import { resolveApplication } from "../../argo/resolve.ts";
import { findPatches } from "../../argo/status/staleness.ts";
import { FairleadError } from "../../core/errors.ts";
import { toApiVersion } from "../../core/identity.ts";
import { getIn, isSameJson } from "../../core/json.ts";
import { toApplication } from "../../query/applications.ts";
import { getProjectName } from "../../query/inspect/stand-ins.ts";
import { findMasks } from "../../query/view/helm-values.ts";
import { toApplicationRow } from "../../query/view/rows.ts";
import { Actions } from "../actions.ts";
import { requirePermission } from "../caller.ts";
import { HttpError } from "../errors.ts";
import { type CallContext, defineCall, FLAG, TEXT } from "./call.ts";
import { APP_QUERY, APP_SCOPE, authorizeApplication, requireServedNamespace, toShownApplication } from "./selection.ts";

const labels = z.optional(z.record(z.string(), z.string()));
const SPEC = z.looseObject({ project: TEXT });
const APPLICATION = z.object({
  metadata: z.object({
    ...{ name: z.string(), namespace: TEXT },
    ...{ labels, annotations: labels, finalizers: z.optional(z.array(z.string())) },
  }),
  spec: SPEC,
});

/** A checked request has no nulls, and in Helm's values a null removes a default. So the spec is taken as it was sent. */
function readDeclaration(metadata: object, spec: unknown): Declaration {
  const declaration = toDeclaration({ metadata, spec });
  return { ...declaration, spec: { ...declaration.spec, project: declaration.spec.project || "default" } };
}

/** Refuses what the controller would, and with `validate` also sources that cannot be rendered, if they are new. */
async function checkApplication(
  wanted: Application,
  stored: Application | undefined,
  validate: boolean,
  { services: { settings, viewer, render } }: CallContext,
): Promise<void> {
  const refuse = (error: unknown, remedy = ""): never => {
    if (!(error instanceof FairleadError) || error instanceof HttpError) throw error;
    throw new HttpError(400, `application spec for ${wanted.metadata.name} is invalid: ${error.message}${remedy}`);
  };
  const storedMasks = stored ? findMasks(toDeclaration(stored)) : [];
  const mask = findMasks(toDeclaration(wanted)).find((each) => !storedMasks.includes(each));
  if (mask) throw new HttpError(400, `${mask} has *** in the place of a value that was hidden. Give the value itself.`);
  const resolve = async () => resolveApplication(wanted, settings);
  const { valuesFrom, sources, patches } = await resolve().catch(refuse);
  // Values in the cluster may be yet to come, and the controller waits for them.
  if (!validate || valuesFrom.length > 0) return;
  if (stored && isEquivalent([getSources(stored.spec), findPatches(stored)], [sources, patches])) return;
  await render((signal) => viewer.access.withRender(wanted, signal, async () => {})).catch((error: unknown) =>
    refuse(error, "\nTo store it even so, turn validation off, as with --validate=false."),
  );
}

/** What this client is shown of an Application, and so all that it can mean to change. */
function toView(application: Application, { toClientView }: CallContext): Declaration {
  const { metadata, spec } = toShownApplication(application);
  return readDeclaration(metadata, toClientView(spec ?? {}));
}

/** Stores what `edit` makes of the client's view. What someone else changes while it is checked is kept. */
async function editApplication(
  actions: Actions,
  validate: boolean,
  context: CallContext,
  edit: (view: Declaration) => Declaration,
): Promise<Application> {
  const stored = await actions.read("update");
  const view = toView(stored, context);
  const edited = edit(view);
  if (isSameJson(view, edited)) return toShownApplication(stored);
  const wanted = applyEdit(stored, view, edited);
  if (getProjectName(wanted) !== getProjectName(stored))
    requirePermission(await context.caller.identify(), "create", toApplicationRow(wanted));
  await checkApplication(wanted, stored, validate, context);
  const [before, after] = [toDeclaration(stored), toDeclaration(wanted)];
  return toShownApplication(await actions.update((latest) => applyEdit(latest, before, after)));
}

const CREATE = z.object({ application: APPLICATION, upsert: FLAG, validate: FLAG });

export const createApplication = defineCall(CREATE, async (request, context, sent) => {
  const { application, upsert, validate = true } = request;
  const { services, caller } = context;
  const declaration = readDeclaration(application.metadata, getIn(sent, "application", "spec"));
  const { spec, ...declared } = declaration;
  const { name, namespace } = application.metadata;
  const target = { type: "application", name, namespace: namespace || services.namespaces[0] } as const;
  const metadata = { name, namespace: target.namespace, ...declared };
  const wanted = toApplication({ apiVersion: toApiVersion(APPLICATIONS), kind: APPLICATIONS.kind, metadata, spec });
  const principal = await caller.identify();
  requireServedNamespace(target, services.namespaces);
  requirePermission(principal, "create", toApplicationRow(wanted));

  const actions = new Actions(services, principal, target);
  if (!(await actions.exists())) {
    await checkApplication(wanted, undefined, validate, context);
    const created = await actions.create(wanted);
    if (created) return toShownApplication(created);
  }
  const stored = await actions.read("get");
  if (stored.metadata.deletionTimestamp)
    throw new FairleadError("refused", `The Application ${name} is still being deleted. Wait until it has gone.`);
  const addDeclaration = (view: Declaration): Declaration => ({
    ...declaration,
    labels: { ...view.labels, ...declaration.labels },
    annotations: { ...view.annotations, ...declaration.annotations },
  });
  const view = toView(stored, context);
  if (isSameJson(toDeclaration(applyEdit(stored, view, addDeclaration(view))), toDeclaration(stored)))
    return toShownApplication(stored);
  if (!upsert) throw new HttpError(400, "existing application spec is different, use upsert flag to force update");
  return editApplication(actions, validate, context, addDeclaration);
});

const UPDATE = z.object({ ...APP_SCOPE, name: TEXT, application: APPLICATION, validate: FLAG });

export const updateApplication = defineCall(UPDATE, async (request, context, sent) => {
  const { metadata } = request.application;
  const named = {
    ...request,
    name: request.name ?? metadata.name,
    appNamespace: metadata.namespace || request.appNamespace,
  };
  const { actions } = await authorizeApplication(context, named, "update");
  const declaration = readDeclaration(metadata, getIn(sent, "application", "spec"));
  return editApplication(actions, request.validate ?? true, context, () => declaration);
});

export const updateSpec = defineCall(
  z.extend(APP_QUERY, { spec: SPEC, validate: FLAG }),
  async (request, context, sent) => {
    const { actions } = await authorizeApplication(context, request, "update");
    const { spec } = readDeclaration({}, sent.spec);
    return (await editApplication(actions, request.validate ?? true, context, (view) => ({ ...view, spec }))).spec;
  },
);

const DELETE = z.extend(APP_QUERY, {
  cascade: FLAG,
  propagationPolicy: z.optional(z.enum(["foreground", "background"])),
});

export const deleteApplication = defineCall(DELETE, async (request, context) => {
  const { cascade = true, propagationPolicy } = request;
  const { actions } = await authorizeApplication(context, request, "delete");
  if (!cascade && propagationPolicy)
    throw new HttpError(400, "cannot set propagation policy when cascading is disabled");
  await actions.delete({ cascade, propagationPolicy });
  return {};
});
