/** As much of plugin protocol 6 as a provider of resources needs. Only numbers and the calls' names are on the wire. */
import type { ServiceDefinition } from "@grpc/grpc-js";
import protobuf from "protobufjs";

const MESSAGES = `
  syntax = "proto3";
  message Empty {}
  message Packed { bytes msgpack = 1; }
  message Raw { bytes json = 1; }
  message Step { oneof selector { string name = 1; int64 index = 3; } }
  message Path { repeated Step steps = 1; }
  message Diagnostic { int32 severity = 1; string summary = 2; string detail = 3; }

  message Attribute {
    string name = 1; bytes type = 2; bool required = 4; bool optional = 5; bool computed = 6; bool sensitive = 7;
  }
  message Nest { string name = 1; Block block = 2; int32 nesting = 3; int64 least = 4; int64 most = 5; }
  message Block { repeated Attribute attributes = 2; repeated Nest nests = 3; }
  message Schema { int64 version = 1; Block block = 2; }
  message Capabilities { bool isSchemaOptional = 2; bool movesState = 3; }
  message Schemas { Schema provider = 1; map<string, Schema> resources = 2; Capabilities capabilities = 6; }

  message Checked { repeated Diagnostic diagnostics = 1; }
  message Stated { Packed state = 1; repeated Diagnostic diagnostics = 2; }
  message Validate { string type = 1; Packed config = 2; }
  message Configure { Packed config = 2; }
  message Upgrade { string type = 1; int64 version = 2; Raw raw = 3; }
  message Move { string from = 2; int64 version = 3; Raw raw = 4; string type = 5; }
  message Read { string type = 1; Packed state = 2; }
  message Plan { string type = 1; Packed prior = 2; Packed config = 4; }
  message Planned { Packed state = 1; repeated Path replacing = 2; repeated Diagnostic diagnostics = 4; }
  message Apply { string type = 1; Packed prior = 2; Packed planned = 3; }
  message Applied { Packed state = 1; repeated Diagnostic diagnostics = 3; }
  message Import { string type = 1; string id = 2; }
  message Resource { string type = 1; Packed state = 2; }
  message Imported { repeated Resource resources = 1; repeated Diagnostic diagnostics = 2; }
`;

/** The messages of each call's request and response. */
const CALLS = {
  GetProviderSchema: ["Empty", "Schemas"],
  ValidateProviderConfig: ["Empty", "Empty"],
  ConfigureProvider: ["Configure", "Checked"],
  ValidateResourceConfig: ["Validate", "Checked"],
  UpgradeResourceState: ["Upgrade", "Stated"],
  MoveResourceState: ["Move", "Stated"],
  ReadResource: ["Read", "Stated"],
  PlanResourceChange: ["Plan", "Planned"],
  ApplyResourceChange: ["Apply", "Applied"],
  ImportResourceState: ["Import", "Imported"],
  StopProvider: ["Empty", "Empty"],
} as const;

export interface DynamicValue {
  readonly msgpack: Uint8Array;
}

/** The fields of all requests. Each request has some of them. */
export interface PluginRequest {
  readonly type: string;
  readonly from: string;
  readonly id: string;
  readonly version: number;
  readonly raw: { readonly json: Buffer };
  readonly config: DynamicValue;
  readonly state: DynamicValue;
  readonly prior: DynamicValue;
  readonly planned: DynamicValue;
}

export type PluginHandlers = Readonly<Record<keyof typeof CALLS, (request: PluginRequest) => object | Promise<object>>>;

export const SEVERITY = { error: 1, warning: 2 } as const;

const { root } = protobuf.parse(MESSAGES);

function defineService(service: string, calls: Readonly<Record<string, readonly [string, string]>>): ServiceDefinition {
  const writer = (type: protobuf.Type) => (value: object) => Buffer.from(type.encode(type.fromObject(value)).finish());
  const reader = (type: protobuf.Type) => (bytes: Buffer) =>
    type.toObject(type.decode(bytes), { longs: Number, defaults: true });
  const methods = Object.entries(calls).map(([name, [asked, answered]]) => {
    const [request, response] = [root.lookupType(asked), root.lookupType(answered)];
    const method = {
      path: `/${service}/${name}`,
      requestStream: false,
      responseStream: false,
      requestSerialize: writer(request),
      requestDeserialize: reader(request),
      responseSerialize: writer(response),
      responseDeserialize: reader(response),
    };
    return [name, method];
  });
  return Object.fromEntries(methods);
}

export const PROVIDER_SERVICE = defineService("tfplugin6.Provider", CALLS);
export const CONTROL_SERVICE = defineService("plugin.GRPCController", { Shutdown: ["Empty", "Empty"] });
