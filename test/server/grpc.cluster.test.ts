/** The API over gRPC and gRPC-web. `argocd.cluster.test.ts` has the real command. */
import { once } from "node:events";
import { connect as connectHttp2 } from "node:http2";
import { connect as connectTcp } from "node:net";
import { Duplex } from "node:stream";
import { describe, expect } from "vitest";
import { METHODS } from "../../src/server/grpc/methods.ts";
import { test } from "../controller/e2e/gitops.ts";
import { eventually } from "../support/app.ts";
import { configMap } from "../support/objects.ts";
import { createGrpcClient, TRANSPORTS } from "./grpc-client.ts";
import { createSettings, PASSWORD, serve, signToken } from "./serve.ts";

const PUBLIC = /^(version|session)\.|SettingsService/;
const WRITES = /ApplicationService\/(Create|Update|Delete|Sync|Rollback|Terminate|PodLogs)/;

describe.each(TRANSPORTS)("over %s", (transport) => {
  const connect = async (url: string, name: string) =>
    createGrpcClient(transport, url, await signToken(`${name}:login`));

  test("no method takes no login, a forged one or another project's, and a viewer writes nothing", async ({
    gitops,
  }) => {
    await gitops.start();
    await createSettings(gitops);
    const manifest = gitops.manifest({ project: "shop", syncPolicy: {} });
    const { spec } = manifest;
    await gitops.home.create(manifest);
    const { url } = await serve(gitops);
    const anyone = createGrpcClient(transport, url);
    const forger = createGrpcClient(
      transport,
      url,
      await signToken("admin:login", {}, "another key, which is as long as ours"),
    );
    const [other, viewer] = await Promise.all([connect(url, "bea"), connect(url, "vic")]);
    const request = { name: "shop", id: 0, spec, application: { metadata: { name: "shop" }, spec } };
    for (const method of [...METHODS.keys()].filter((each) => !PUBLIC.test(each))) {
      for (const client of [anyone, forger]) expect(await client.fail(method, request), method).toMatch(/^16 /);
      if (!/List|Watch/.test(method)) expect(await other.fail(method, request), method).toMatch(/^7 permission denied/);
      if (WRITES.test(method)) expect(await viewer.fail(method, request), method).toBe("7 permission denied");
    }
    expect([await other.call("List"), (await viewer.call("List")).items]).toMatchObject([
      {},
      [{ metadata: { name: "shop" } }],
    ]);
    // To name a project of one's own does not make another's Application one's own.
    const takeover = { application: { metadata: { name: "shop" }, spec: { ...spec, project: "blog" } }, upsert: true };
    expect(await other.fail("Create", takeover)).toBe("7 permission denied");
    const sam = await connect(url, "sam");
    expect(await sam.fail("UpdateSpec", { name: "shop", spec: takeover.application.spec })).toBe("7 permission denied");
    expect(await gitops.application()).toMatchObject({ spec: { project: "shop" } });

    // An old token must not stand in the way of a new one.
    expect((await forger.call("version.VersionService/Version")).version).toMatch(/^v\d/);
    const { token } = await forger.call("session.SessionService/Create", { username: "sam", password: PASSWORD });
    const user = await createGrpcClient(transport, url, token).call("session.SessionService/GetUserInfo");
    expect(user).toEqual({ loggedIn: true, username: "sam" });
    expect(await sam.fail("PatchResource")).toBe(
      "12 Fairlead does not serve application.ApplicationService/PatchResource.",
    );
    expect(await sam.fail("Get", Buffer.from([10, 200]))).toBe("3 The request is not a valid ApplicationQuery.");
    expect(await sam.fail("Get", { name: "équipe%/shop" })).toMatch(/^7 namespace 'équipe%' is not permitted/);
  });

  test("an edit keeps what its client cannot see, and what cannot be stored is refused", async ({ gitops }) => {
    await gitops.start();
    await createSettings(gitops);
    const { source, destination } = gitops.manifest().spec;
    const helm = {
      parameters: [
        { name: "db.password", value: "hunter2" },
        { name: "tag", value: "1" },
      ],
      valuesObject: { auth: { token: "hunter3" }, resources: null },
      unheardOf: true,
    };
    const spec = { project: "shop", source: { ...source, helm }, destination, syncPolicy: {}, unheardOf: [1] };
    await gitops.home.create(gitops.manifest(spec, { annotations: { "argocd.argoproj.io/skip-reconcile": "true" } }));
    const sam = await connect((await serve(gitops)).url, "sam");
    const shown = (await sam.call("Get", { name: "shop" })).spec;
    const stored = (await gitops.application()).spec;
    expect(JSON.stringify(shown) + shown.source.helm.valuesObject.raw).not.toContain("hunter");

    shown.source.helm.parameters = [{ name: "tag", value: "2" }, shown.source.helm.parameters[0]];
    await sam.call("UpdateSpec", { name: "shop", spec: { ...shown, revisionHistoryLimit: 0 }, validate: false });
    const parameters = [{ name: "tag", value: "2" }, helm.parameters[0]];
    const edited = {
      ...stored,
      source: { ...source, helm: { ...stored.source.helm, parameters } },
      revisionHistoryLimit: 0,
    };
    expect((await gitops.application()).spec).toEqual(edited);

    const create = (name: string, more: object) =>
      sam.fail("Create", { application: { metadata: { name }, spec: { ...shown, ...more } } });
    expect(await create("copy", {})).toMatch(/^3 spec.source.helm.parameters.1.value has \*\*\*/);
    expect(await create("shop", {})).toBe("3 existing application spec is different, use upsert flag to force update");
    expect(await create("shop", { revisionHistoryLimit: 0 })).toBe("no error");
    expect(await create("new", { source, future: "x" })).toMatch(/^3 The request sets the field 99 of Spec/);
    expect(await create("new", { source, destination: { server: "https://absent.invalid" } })).toMatch(
      /^3 .*new is invalid/,
    );
    expect(await create("new", { source })).toMatch(/^3 .*new is invalid.*--validate=false/s);
    expect(await gitops.home.list("Application")).toMatchObject([{ spec: edited }]);
  });

  test("a watch shows no version older than the one asked for, nor misses a deletion, and ends with its login", async ({
    gitops,
  }) => {
    await Promise.all([gitops.start(), gitops.commit([configMap("settings")])]);
    await createSettings(gitops);
    const sam = await connect((await serve(gitops)).url, "sam");
    const { source, destination } = gitops.manifest().spec;
    const forged = { "fairlead.dev/history": "forged" };
    const application = {
      metadata: { name: "shop", annotations: forged },
      spec: { project: "shop", source, destination },
    };
    await sam.call("Create", { application });
    await gitops.shows({ sync: { status: "OutOfSync" } });
    const { metadata } = await gitops.application();
    expect(JSON.stringify(metadata.annotations)).not.toContain("forged");
    await gitops.edit({ metadata: { annotations: { "argocd.argoproj.io/skip-reconcile": "true" } } });

    const ahead = String(Number((await gitops.application()).metadata.resourceVersion) + 1);
    const watch = sam.stream("Watch", { name: "shop", resourceVersion: ahead });
    const first = watch.next();
    await sam.call("UpdateSpec", { name: "shop", spec: { ...application.spec, revisionHistoryLimit: 1 } });
    // No controller has looked at this spec.
    expect((await first).value.application).toMatchObject({
      spec: { revisionHistoryLimit: 1 },
      status: { sync: { status: "Unknown" } },
    });

    await gitops.home.remove("Application/shop");
    await eventually(async () => expect(await sam.call("List")).toEqual({}));
    const late = sam.stream("Watch", { name: "shop" });
    expect((await late.next()).value).toMatchObject({ type: "DELETED", application: { metadata: { name: "shop" } } });
    await watch.return();
    await gitops.home.patch("ConfigMap/argocd-cm", { data: { "accounts.sam.enabled": "false" } });
    await expect(late.next()).rejects.toThrow(/invalid session|no trailers/);
  });
});

test("a client that exits during a watch does not leave its connection open", async ({ gitops }) => {
  await gitops.start();
  await createSettings(gitops);
  await gitops.home.create(gitops.manifest({ syncPolicy: {} }));
  const { url } = await serve(gitops);
  const socket = connectTcp({ host: "127.0.0.1", port: Number(new URL(url).port), allowHalfOpen: true });
  const session = connectHttp2(url, {
    createConnection: () =>
      new Duplex({
        read: () => {},
        write: (chunk, _, done) => socket.write(chunk, () => done()),
      }),
  });
  gitops.home.afterwards(() => session.destroy());
  const headers = {
    ":method": "POST",
    ":path": "/application.ApplicationService/Watch",
    "content-type": "application/grpc",
  };
  session
    .request({ ...headers, token: await signToken("vic:login") })
    .on("error", () => {})
    .end(Buffer.alloc(5));
  let received = "";
  socket.on("data", (chunk) => {
    received += chunk;
  });
  await eventually(() => expect(received).toContain("ADDED"));
  // An exit sends only this, and nothing of HTTP/2.
  socket.end();
  await once(socket, "close");
  expect(socket.destroyed).toBe(true);
});
