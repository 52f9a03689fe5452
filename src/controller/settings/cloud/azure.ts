import { createHash, createPrivateKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { ConfidentialClientApplication, ManagedIdentityApplication, type NodeAuthOptions } from "@azure/msal-node";
import { readNamedFile } from "../../../kube/kubeconfig/files.ts";
import { type EnvVars, findProxy } from "../../../kube/kubeconfig/server.ts";
import type { CloudToken } from "./request.ts";

/** The application that stands for every AKS cluster in Entra ID. */
const AKS_SERVER_ID = "6dae42f8-4368-4678-94ff-3960e28e3630";

const AUTHORITY_HOSTS: Readonly<Record<string, string>> = {
  AZURECLOUD: "https://login.microsoftonline.com",
  AZUREPUBLICCLOUD: "https://login.microsoftonline.com",
  AZURECHINACLOUD: "https://login.chinacloudapi.cn",
  AZUREUSGOVERNMENT: "https://login.microsoftonline.us",
  AZUREUSGOVERNMENTCLOUD: "https://login.microsoftonline.us",
};

const INSTALL_ADVICE = "Add kubelogin to the image, and name it as the command";

/** A token from Entra ID, by the variables that kubelogin reads. */
export async function fetchAksToken(env: EnvVars): Promise<CloudToken> {
  const resource = env.AAD_SERVER_APPLICATION_ID || AKS_SERVER_ID;
  const clientId = env.AZURE_CLIENT_ID || env.AAD_SERVICE_PRINCIPAL_CLIENT_ID;
  const method = env.AAD_LOGIN_METHOD || "workloadidentity";
  const managedIdentityIdParams = clientId ? { userAssignedClientId: clientId } : undefined;
  const result =
    method === "msi"
      ? await new ManagedIdentityApplication({ managedIdentityIdParams }).acquireToken({ resource })
      : await (await openApplication(method, clientId, env)).acquireTokenByClientCredential({
          scopes: [`${resource}/.default`],
        });
  return { token: result?.accessToken ?? "", expires: result?.expiresOn?.getTime() };
}

async function openApplication(method: string, clientId: string | undefined, env: EnvVars) {
  const proof = await readProof(method, env);
  if (!clientId) throw new Error("AZURE_CLIENT_ID is not set");
  if (!env.AZURE_TENANT_ID) throw new Error("AZURE_TENANT_ID is not set");
  const host = env.AZURE_AUTHORITY_HOST || AUTHORITY_HOSTS[(env.AAD_ENVIRONMENT_NAME || "AzureCloud").toUpperCase()];
  if (!host) throw new Error("AAD_ENVIRONMENT_NAME is not AzurePublicCloud, AzureChinaCloud or AzureUSGovernmentCloud");
  const authority = new URL(`${host.replace(/\/+$/, "")}/${encodeURIComponent(env.AZURE_TENANT_ID)}`);
  const proxy = findProxy(authority, env);
  if (proxy) {
    const { ProxyAgent, setGlobalDispatcher } = (await import("undici")).default;
    setGlobalDispatcher(new ProxyAgent(proxy));
  }
  // The library would ask the public cloud about a host that it does not know, which a private one cannot reach.
  const auth = { clientId, authority: authority.href, knownAuthorities: [authority.host], ...proof };
  return new ConfidentialClientApplication({ auth });
}

/** What proves the application's identity. */
async function readProof(method: string, env: EnvVars): Promise<Partial<NodeAuthOptions>> {
  if (method === "workloadidentity") {
    if (!env.AZURE_FEDERATED_TOKEN_FILE) throw new Error("AZURE_FEDERATED_TOKEN_FILE is not set");
    return { clientAssertion: (await readNamedFile(env.AZURE_FEDERATED_TOKEN_FILE, "the federated token")).trim() };
  }
  if (method !== "spn")
    throw new Error(`AAD_LOGIN_METHOD must be workloadidentity, spn or msi. For another: ${INSTALL_ADVICE}`);
  if (/^(1|t|true)$/i.test(env.AAD_IS_POP_TOKEN_ENABLED ?? "")) {
    throw new Error(`AAD_IS_POP_TOKEN_ENABLED is not supported. ${INSTALL_ADVICE}`);
  }
  const path = env.AZURE_CLIENT_CERTIFICATE_PATH || env.AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE;
  const password = env.AZURE_CLIENT_CERTIFICATE_PASSWORD || env.AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE_PASSWORD;
  if (path) return { clientCertificate: await readCertificate(path, password) };
  const clientSecret = env.AZURE_CLIENT_SECRET || env.AAD_SERVICE_PRINCIPAL_CLIENT_SECRET;
  if (!clientSecret) throw new Error("neither AZURE_CLIENT_SECRET nor AZURE_CLIENT_CERTIFICATE_PATH is set");
  return { clientSecret };
}

/** Reads a key and its certificate from a file in PEM or PKCS #12, which may hold a chain too. */
async function readCertificate(path: string, passphrase = "") {
  const text = await readNamedFile(path, "the client certificate");
  const pem = text.includes("-----BEGIN ") ? text : await convertPkcs12(await readFile(path), passphrase);
  const key = createPrivateKey({ key: pem, passphrase });
  const chain = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  const own = chain.map((each) => new X509Certificate(each)).find((each) => each.checkPrivateKey(key));
  if (!own) throw new Error("the client certificate's file has no certificate for its key");
  const thumbprintSha256 = createHash("sha256").update(own.raw).digest("hex");
  return { thumbprintSha256, privateKey: key.export({ type: "pkcs8", format: "pem" }).toString(), x5c: own.toString() };
}

async function convertPkcs12(bytes: Buffer, password: string): Promise<string> {
  const { asn1, pkcs12, pki } = (await import("node-forge")).default;
  const { safeContents } = pkcs12.pkcs12FromAsn1(asn1.fromDer(bytes.toString("binary")), password);
  const bags = safeContents.flatMap(({ safeBags }) => safeBags);
  return bags
    .map(({ key, cert }) => (key ? pki.privateKeyToPem(key) : cert ? pki.certificateToPem(cert) : ""))
    .join("");
}
