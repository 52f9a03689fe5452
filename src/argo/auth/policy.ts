/** Argo CD's RBAC: who may do what to which object, by `argocd-rbac-cm` and the roles of projects. */
import { parse } from "csv-parse/sync";
import { RE2JS } from "re2js";
import { memoize } from "../../core/collections.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { compileGlob, type TextMatcher } from "../../core/glob.ts";
import { getList, getText, getTexts } from "../../core/json.ts";
import { parseYaml } from "../../source/parse/manifests.ts";
import type { SettingsData, SettingsObject } from "../settings/objects.ts";

export const RBAC_CONFIG_MAP = "argocd-rbac-cm";

/** Someone who has signed in. */
export interface Identity {
  /** A local account's name, a project's role as `proj:PROJECT:ROLE`, or a provider's ID of a user. */
  readonly subject: string;
  /** What people know them by. */
  readonly name: string;
  readonly groups: readonly string[];
  readonly issuer: string;
  /** Whether a provider vouches for it, and not this server. */
  readonly isExternal: boolean;
  readonly expiresAt?: number;
}

export interface AccessRequest {
  readonly resource: "applications" | "applicationsets" | "logs" | "projects";
  readonly action: string;
  readonly project: string;
  /** As in `PROJECT/NAME`. */
  readonly object: string;
}

interface Rule {
  matches(request: AccessRequest): boolean;
  readonly allows: boolean;
}

/** The `p` lines and the `g` lines of a policy, by their subjects. */
interface Policy {
  readonly rules: ReadonlyMap<string, readonly Rule[]>;
  readonly roles: ReadonlyMap<string, readonly string[]>;
}

export interface RbacConfig {
  readonly policy: Policy;
  readonly defaultRole?: string;
  /** The claims that hold a user's groups. */
  readonly scopes: readonly string[];
  compile(pattern: string): TextMatcher;
}

const compileRuleGlob = (pattern: string): TextMatcher => compileGlob(pattern, { strict: true });

function compileRegex(pattern: string): TextMatcher {
  const expression = RE2JS.compile(pattern);
  return (text) => expression.matcher(text).find();
}

function parsePolicy(lines: readonly (readonly string[])[], compile: RbacConfig["compile"]): Policy {
  const [rules, roles] = [new Map<string, Rule[]>(), new Map<string, string[]>()];
  for (const line of lines) {
    const [type, subject = "", ...rest] = line;
    const effect = rest[3];
    if (type === "g" && rest.length === 1 && line.every(Boolean)) memoize(roles, subject, () => []).push(...rest);
    else if (type === "p" && rest.length === 4 && line.every(Boolean) && (effect === "allow" || effect === "deny")) {
      const matchers = rest.slice(0, 3).map(compile);
      const matches = ({ resource, action, object }: AccessRequest): boolean =>
        [resource, action, object].every((text, index) => matchers[index]?.(text));
      memoize(rules, subject, () => []).push({ matches, allows: effect === "allow" });
    } else {
      const forms = "p, SUBJECT, RESOURCE, ACTION, OBJECT, allow or deny; nor g, SUBJECT, ROLE";
      throw new FairleadError("input", `The line "${line.join(", ")}" is neither ${forms}.`);
    }
  }
  return { rules, roles };
}

function splitLines(csv: string): string[][] {
  const text = csv.replace(/^\s*#.*/gm, "");
  return parse(text, {
    bom: true,
    trim: true,
    relax_column_count: true,
    skip_empty_lines: true,
    record_delimiter: ["\r\n", "\n"],
  });
}

const BUILT_IN = parsePolicy(
  [
    ["p", "role:readonly", "*", "get", "*", "allow"],
    ["p", "role:admin", "*", "*", "*", "allow"],
    ["g", "role:admin", "role:readonly"],
  ],
  compileRuleGlob,
);
/** It is for the local account alone. A provider may let anyone call themselves, or a group, `admin`. */
const LOCAL_ADMIN = parsePolicy([["g", "admin", "role:admin"]], compileRuleGlob);

export function parseRbacConfig(data: SettingsData): RbacConfig {
  const compile = data["policy.matchMode"]?.trim() === "regex" ? compileRegex : compileRuleGlob;
  const keys = Object.keys(data).filter((key) => /^policy\.(.+\.)?csv$/.test(key));
  try {
    const [scopes = ["groups"]] = parseYaml(data.scopes ?? "", "scopes");
    return {
      policy: parsePolicy(
        keys.flatMap((key) => splitLines(data[key] ?? "")),
        compile,
      ),
      defaultRole: data["policy.default"]?.trim() || undefined,
      scopes: [scopes].flat().map(String),
      compile,
    };
  } catch (error) {
    throw new FairleadError("input", `${RBAC_CONFIG_MAP} is not valid. ${getMessage(error)}`);
  }
}

/** The roles of a project. It throws if any line is wrong, since to skip a `deny` would allow too much. */
function parseProjectPolicy({ name, spec }: SettingsObject, compile: RbacConfig["compile"]): Policy {
  const lines = getList(spec, "roles").flatMap((role) => {
    const subject = `proj:${name}:${getText(role, "name")}`;
    return [
      ["p", subject, "projects", "get", name, "allow"],
      ...getTexts(role, "policies").flatMap(splitLines),
      ...getTexts(role, "groups").map((group) => ["g", group, subject]),
    ];
  });
  return parsePolicy(lines, compile);
}

/** Whether a subject, with all the roles that it has, is allowed by a rule and denied by none. */
function isAllowed(subject: string, request: AccessRequest, policies: readonly Policy[]): boolean {
  const subjects = new Set([subject]);
  for (const each of subjects)
    for (const { roles } of policies) for (const role of roles.get(each) ?? []) subjects.add(role);
  const rules = [...subjects].flatMap((each) => policies.flatMap((policy) => policy.rules.get(each) ?? []));
  const matching = rules.filter((rule) => rule.matches(request));
  return matching.length > 0 && matching.every(({ allows }) => allows);
}

export class Enforcer {
  /** A sentence on each project whose roles are not in force. */
  readonly problems: string[] = [];
  readonly #config: RbacConfig;
  readonly #projects = new Map<string, Policy>();

  constructor(config: RbacConfig, projects: readonly SettingsObject[]) {
    this.#config = config;
    for (const project of projects) {
      try {
        this.#projects.set(project.name, parseProjectPolicy(project, config.compile));
      } catch (error) {
        this.problems.push(`The roles of the AppProject ${project.name} give no right. ${getMessage(error)}`);
      }
    }
  }

  /** The default role is tried first, and then the user and each group alone. With no identity, only the default role counts. */
  allows(identity: Identity | undefined, request: AccessRequest): boolean {
    const { policy, defaultRole } = this.#config;
    const policies = [BUILT_IN, policy, this.#projects.get(request.project) ?? []].flat();
    if (defaultRole && isAllowed(defaultRole, request, policies)) return true;
    if (!identity) return false;
    const { subject, groups, isExternal } = identity;
    if (!isExternal) {
      const isOtherProject = subject.startsWith("proj:") && !subject.startsWith(`proj:${request.project}:`);
      return !isOtherProject && isAllowed(subject, request, [...policies, LOCAL_ADMIN]);
    }
    const bound = groups.filter((group) => policies.some(({ roles }) => roles.has(group)));
    return [subject, ...bound].some((each) => !/^(role|proj):/.test(each) && isAllowed(each, request, policies));
  }
}
