/** Whoever a request is from, and what they may do. */

import type { Identity } from "../argo/auth/policy.ts";
import type { AuthSettings } from "../argo/auth/settings.ts";
import { memoize } from "../core/collections.ts";
import type { AppRow } from "../query/view/model.ts";
import { createDenial, HttpError } from "./errors.ts";

type Reading = "get" | "logs" | "refresh" | "getProject";
type Operating = "sync" | "rollback" | "confirm" | "override" | "replace" | "pause";
type Editing = "create" | "update" | "delete";
export type Action = Reading | Operating | Editing;

/** An app or a set, as far as rights go. */
export type AccessSubject = Pick<AppRow, "type" | "namespace" | "name" | "project">;

/** Someone's rights at one moment. */
export interface Principal {
  readonly identity?: Identity;
  /** What an operation is recorded under. Default: the user of the server's own connection. */
  readonly username?: string;
  may(action: Action, subject: AccessSubject): boolean;
  /** The error for what `may` refuses. */
  createDenial(): HttpError;
}

/** A request's sender. A stream outlasts a login and a policy, and so asks again before each event. */
export interface Caller {
  /** It rejects once the login no longer holds. */
  identify(): Promise<Principal>;
  /** Calls `listener` whenever the answer may have changed. */
  follow(listener: () => void, until: AbortSignal): void;
}

export function requirePermission(principal: Principal, action: Action, subject: AccessSubject | undefined): void {
  if (!subject || !principal.may(action, subject)) throw principal.createDenial();
}

/** The one user of `fairlead ui`, whose own rights in the cluster decide what can be read. */
export function createSoleCaller(allowsActions: boolean): Caller {
  const principal: Principal = {
    may: (action, { type }) => action === "get" || action === "logs" || (allowsActions && type !== "app"),
    createDenial: () => new HttpError(403, "This page only reads. Start it with --allow-actions."),
  };
  return { identify: async () => principal, follow: () => {} };
}

/** `namespaces` are the server's, the first of which is left out of an app's name in a policy. */
export function createPrincipal(
  identity: Identity | undefined,
  settings: AuthSettings,
  namespaces: readonly string[],
): Principal {
  const { enforcer, hasRollbackRight, needsOverride, allowsReplace } = settings;
  const decide = (action: Action, { type, namespace, name, project }: AccessSubject): boolean => {
    if (type === "app" || project === undefined || !namespaces.includes(namespace)) return false;
    const object = [project, ...(namespace === namespaces[0] ? [] : [namespace]), name].join("/");
    const allows = (resource: "applications" | "applicationsets" | "logs", verb: string): boolean =>
      enforcer.allows(identity, { resource, action: verb, project, object });
    if (type === "applicationset") {
      if (action === "pause") return allows("applicationsets", "update");
      return action === "get" && allows("applicationsets", "get");
    }
    switch (action) {
      case "get":
      case "refresh":
        return allows("applications", "get");
      case "logs":
        return allows("applications", "get") && allows("logs", "get");
      case "sync":
        return allows("applications", "get") && allows("applications", "sync");
      case "rollback":
        return allows("applications", "get") && allows("applications", hasRollbackRight ? "rollback" : "sync");
      case "confirm":
      case "update":
        return allows("applications", "get") && allows("applications", "update");
      case "delete":
        return allows("applications", "get") && allows("applications", "delete");
      case "create":
        return allows("applications", "create");
      case "getProject":
        return enforcer.allows(identity, { resource: "projects", action: "get", project, object: project });
      case "override":
        return !needsOverride || allows("applications", "override");
      case "replace":
        return allowsReplace;
      case "pause":
        return false;
    }
  };
  // Each change of any app has every viewer's list checked again.
  const visible = new WeakMap<AccessSubject, { readonly may: boolean }>();
  return {
    identity,
    username: identity?.name ?? "anonymous",
    may: (action, subject) =>
      action === "get"
        ? memoize(visible, subject, () => ({ may: decide(action, subject) })).may
        : decide(action, subject),
    createDenial,
  };
}
