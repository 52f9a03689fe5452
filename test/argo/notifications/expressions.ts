/** Expressions with their values, as Go's `%v` prints them. Each was compared with expr-lang/expr. */
export const APP = {
  metadata: { name: "shop", labels: { env: "prod", "a.b/c": "x" } },
  status: {
    startedAt: "2030-01-31T12:00:00Z",
    count: 3,
    images: ["web:1", "db:2"],
    conditions: [{ type: "SyncError" }, { type: "SharedResourceWarning" }],
  },
};

export const FAILS = Symbol("an error");

export const EXPRESSIONS = [
  ["app.metadata.name == 'shop' and app.status.count >= 3", "true"],
  ['app.metadata.name != "shop" || !(app.status.count < 2)', "true"],
  ["true or false and false", "true"],
  ["not true == false", "true"],
  ["1 + 2 * 3 - -1", "8"],
  ["7 / 2", "3.5"],
  ["7 % 4", "3"],
  ["app.metadata.name + ':' + app.metadata.labels['a.b/c']", "shop:x"],
  ["app.metadata.labels.env in ['staging', 'prod',]", "true"],
  ["app.metadata.labels.env not in ['prod']", "false"],
  ["'env' in app.metadata.labels", "true"],
  ["'env' in app.metadata.annotations", "false"],
  ["app.status.missing", "<nil>"],
  ["app.status.missing == nil", "true"],
  ["app.status.missing.phase", FAILS],
  ["app.status.missing?.result.revision", "<nil>"],
  ["app.status?.missing.phase", FAILS],
  ["app.status.missing != nil and app.status.missing.phase == 'x'", "false"],
  ["app.status.missing ?? 'none'", "none"],
  ["app.status.count > 2 ? 'many' : 'few'", "many"],
  ["app.status.images", "[web:1 db:2]"],
  ["app.status.images[-1]", "db:2"],
  ["app.status.images[2]", FAILS],
  ["app.metadata.name matches '^s.*p$'", "true"],
  ["app.metadata.name startsWith 'sh' && app.metadata.name not contains 'x'", "true"],
  ["app.metadata.name endsWith 'x'", "false"],
  ["app.metadata.name > 3", FAILS],
  ["len(app.status.images) + len('no')", "4"],
  ["any(app.status.conditions, {.type == 'SyncError'})", "true"],
  ["all(app.status.conditions, #.type endsWith 'Error')", "false"],
  ["none(app.status.images, # contains 'x')", "true"],
  ["map(filter(app.status.conditions, .type != 'SyncError'), .type)", "[SharedResourceWarning]"],
  ["count(app.status.images, # != '')", "2"],
  ["join(split('a,b', ','), '-') + upper('c') + string(1)", "a-bC1"],
  ["strings.ReplaceAll(strings.ToUpper('a.b'), '.', '$&')", "A$&B"],
  ["time.Parse(app.status.startedAt).Add(90 * time.Second).Format(time.RFC3339)", "2030-01-31T12:01:30Z"],
  ["time.Parse('2030-01-31T13:30:05Z').Sub(time.Parse(app.status.startedAt))", "1h30m5s"],
  ["time.Parse('2030-01-31T12:05:00Z').Sub(time.Parse(app.status.startedAt)).Minutes() >= 5", "true"],
  ["!time.Parse(app.status.startedAt).Before(time.Parse('2030-01-31T13:00:00+02:00'))", "true"],
  ["date(app.status.startedAt) + duration('1h') > date('2030-01-31T12:59:00Z')", "true"],
  ["time.Parse(app.status.startedAt)", "2030-01-31 12:00:00 +0000 UTC"],
  ["time.Parse('yesterday')", FAILS],
  ["app.metadata.name // the name", "shop"],
];

/** The same for Go's templates, with Sprig. */
export const TEMPLATES = [
  [
    '{{ (call .time.Parse .app.status.startedAt).Local.Format "Mon, Jan _2 2006 3:04PM Z07:00" }}',
    "Thu, Jan 31 2030 12:00PM Z",
  ],
  ["{{ (call .time.Parse .app.status.startedAt).Unix }}", "1896091200"],
  ['{{ call .time.Parse .app.status.startedAt | date "02.01.06 15:04:05.000" }}', "31.01.30 12:00:00.000"],
  ['{{ dateInZone "15:04 -0700" (call .time.Parse .app.status.startedAt) "Asia/Kolkata" }}', "17:30 +0530"],
  ['{{ call .time.Parse .app.status.startedAt | dateModify "-1.5h" | unixEpoch }}', "1896085800"],
  ['{{ call .strings.ToUpper .app.metadata.name }} {{ duration "95" }}', "SHOP 1m35s"],
  ['{{ abbrev 5 "hello world" }} {{ html "<a>" }}', "he... &lt;a&gt;"],
  ["{{ .app.status.missing }} {{ .app.status.missing.deeper }}", "<no value> <no value>"],
];
