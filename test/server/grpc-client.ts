/** A client of gRPC and of gRPC-web. Its messages are written apart from the server's, so that a slip in either shows. */
import { Client, credentials, Metadata } from "@grpc/grpc-js";
import protobuf from "protobufjs";

const { root } = protobuf.parse(`
  syntax = "proto2";
  message Empty {}
  message Raw { optional bytes raw = 1; }
  message Meta { optional string name = 1; optional string resourceVersion = 6; map<string, string> annotations = 12; }
  message Parameter { optional string name = 1; optional string value = 2; }
  message Helm { repeated Parameter parameters = 2; optional Raw valuesObject = 10; }
  message Source { optional string repoURL = 1; optional string path = 2; optional string targetRevision = 4; optional Helm helm = 7; }
  message Destination { optional string server = 1; optional string namespace = 2; }
  message Spec {
    optional Source source = 1; optional Destination destination = 2; optional string project = 3;
    optional int64 revisionHistoryLimit = 7; optional string future = 99;
  }
  message State { optional string status = 1; }
  message Status { optional State sync = 2; }
  message Application { optional Meta metadata = 1; optional Spec spec = 2; optional Status status = 3; }
  message List { repeated Application items = 2; }
  message Event { optional string type = 1; optional Application application = 2; }
  message Query { optional string name = 1; optional string resourceVersion = 4; }
  message Write { optional Application application = 1; optional bool upsert = 2; optional bool validate = 3; }
  message WriteSpec { optional string name = 1; optional Spec spec = 2; optional bool validate = 3; }
  message Rollback { optional string name = 1; optional int64 id = 2; }
  message Version { optional string version = 1; }
  message Login { optional string username = 1; optional string password = 2; }
  message Session { optional string token = 1; }
  message User { optional bool loggedIn = 1; optional string username = 2; }
`);

/** The messages of each method. Any other takes a name, and gives nothing of interest. */
const MESSAGES = {
  "VersionService/Version": ["Empty", "Version"],
  "SessionService/Create": ["Login", "Session"],
  "SessionService/GetUserInfo": ["Empty", "User"],
  "SessionService/Delete": ["Empty", "Empty"],
  "SettingsService/Get": ["Empty", "Empty"],
  "ApplicationService/List": ["Empty", "List"],
  "ApplicationService/Get": ["Query", "Application"],
  "ApplicationService/Watch": ["Query", "Event"],
  "ApplicationService/Create": ["Write", "Application"],
  "ApplicationService/Update": ["Write", "Application"],
  "ApplicationService/UpdateSpec": ["WriteSpec", "Spec"],
  "ApplicationService/Rollback": ["Rollback", "Empty"],
};

export const TRANSPORTS = ["gRPC", "gRPC-web"];

async function* sendGrpc(url: string, path: string, message: Buffer, token: string) {
  const client = new Client(new URL(url).host, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  const metadata = new Metadata();
  metadata.set("token", token);
  const same = (bytes: Buffer) => bytes;
  const call = client.makeServerStreamRequest(path, same, same, message, metadata);
  try {
    yield* call;
  } catch ({ code, details }) {
    throw Object.assign(new Error(details), { code });
  } finally {
    call.on("error", () => {}).cancel();
    client.close();
  }
}

/** As `argocd` does, it takes a status from the headers alone. */
async function* sendWeb(url: string, path: string, message: Buffer, token: string) {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(message.length, 1);
  const { headers, body } = await fetch(new URL(path, url), {
    method: "POST",
    headers: { "content-type": "application/grpc-web+proto", token },
    body: Buffer.concat([header, message]),
  });
  const code = Number(headers.get("grpc-status"));
  if (code) throw Object.assign(new Error(decodeURIComponent(headers.get("grpc-message"))), { code });
  let rest = Buffer.alloc(0);
  for await (const chunk of body) {
    rest = Buffer.concat([rest, chunk]);
    while (rest.length >= 5 && rest.length >= 5 + rest.readUInt32BE(1)) {
      if (rest[0] === 128) return;
      yield rest.subarray(5, 5 + rest.readUInt32BE(1));
      rest = rest.subarray(5 + rest.readUInt32BE(1));
    }
  }
  throw new Error("The answer ended with no trailers.");
}

/** A method is `package.Service/Method`, or one of the Applications' alone. */
export function createGrpcClient(transport: string, url: string, token = "") {
  async function* stream(method: string, request: object = {}) {
    const path = method.includes("/") ? method : `application.ApplicationService/${method}`;
    const [asked, answered] = (MESSAGES[path.split(".")[1]] ?? ["Query", "Empty"]).map((each) => root.lookupType(each));
    const message = Buffer.isBuffer(request) ? request : Buffer.from(asked.encode(asked.fromObject(request)).finish());
    for await (const bytes of (transport === "gRPC" ? sendGrpc : sendWeb)(url, `/${path}`, message, token))
      yield answered.toObject(answered.decode(bytes), { longs: Number });
  }
  async function call(method: string, request?: object) {
    const answers = [];
    for await (const each of stream(method, request)) answers.push(each);
    return answers[0];
  }
  const fail = (method: string, request?: object) =>
    call(method, request).then(
      () => "no error",
      ({ code, message }) => `${code} ${message}`,
    );
  return { stream, call, fail };
}
