/** What triggers and templates see: Argo CD's variables and its functions. */
import { type Fields, getList, getText, mapStrings, withoutFields } from "../../core/json.ts";
import { parseRepoAddress, withoutCredentials } from "../../source/url.ts";
import type { Application } from "../api/application.ts";
import { ANNOTATIONS, PROJECTS } from "../api/names.ts";
import type { SettingsData, SettingsObject } from "../settings/objects.ts";
import { fixed, map, refuse, text } from "../template/functions/define.ts";
import { FORMATS } from "../template/functions/formats.ts";
import { GoTime, parseTime, TIME_CONSTANTS } from "../template/time.ts";
import { toTextMap } from "../template/values.ts";

export interface VariablesInput {
  readonly application: Application;
  readonly project: SettingsObject | undefined;
  readonly context: SettingsData;
  readonly now: number;
}

const HIDDEN = [ANNOTATIONS.notifications, "kubectl.kubernetes.io/last-applied-configuration"].map((name) => [
  ...["metadata", "annotations"],
  name,
]);

const parseAddress = (url: string) => parseRepoAddress(url.trim()) ?? refuse("that is no repository's URL");

export function toHttpsUrl(url: string): string {
  const { scheme, host, port, path } = parseAddress(url);
  return `https://${host}${port && scheme !== "ssh" ? `:${port}` : ""}/${path.replace(/^\//, "")}`;
}

/** The `owner/name` of a repository. */
export function toFullName(url: string): string {
  const { path } = parseAddress(url);
  return path
    .replace(/\.git\/?$/, "")
    .split("/")
    .filter(Boolean)
    .slice(0, 2)
    .join("/");
}

function getInfoItem(app: Fields, name: string): string {
  const items = [
    ...getList(app, "operation", "info"),
    ...getList(app, "status", "operationState", "operation", "info"),
  ];
  const item = items.find((each) => getText(each, "name") === name);
  return getText(item, "value") ?? refuse(`the operation has no info item ${name}`);
}

const STRINGS = {
  ReplaceAll: fixed([text, text, text], (value, old, fresh) => value.replaceAll(old, () => fresh)),
  ToUpper: fixed([text], (value) => value.toUpperCase()),
  ToLower: fixed([text], (value) => value.toLowerCase()),
};

const REPO = {
  RepoURLToHTTPS: fixed([text], toHttpsUrl),
  FullNameByRepoURL: fixed([text], toFullName),
  QueryEscape: FORMATS.urlquery,
};

export function buildVariables({ application, project, context, now }: VariablesInput) {
  const { name, labels, annotations, spec } = project ?? {};
  return {
    app: application,
    appProject: project ? { kind: PROJECTS.kind, metadata: { name, labels, annotations }, spec } : {},
    context: toTextMap(context),
    time: { ...TIME_CONSTANTS, Now: fixed([], () => new GoTime(now)), Parse: fixed([text], parseTime) },
    strings: STRINGS,
    sync: { GetInfoItem: fixed([map, text], getInfoItem) },
    repo: REPO,
  };
}

/** A copy of an Application for a message, with no login in any URL. A template may change it. */
export function toPublicApplication(application: Application): Application {
  return mapStrings(withoutFields(application, HIDDEN), withoutCredentials) as Application;
}
