import { GoogleAuth } from "google-auth-library";
import type { CloudToken } from "./request.ts";

/** With the second, GKE knows a service account by its address and not by its number. */
const SCOPES = ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"];
const METADATA_HOSTS = ["169.254.169.254", "metadata.google.internal."];

/** An access token from the application default credentials: a file, or else the metadata server. */
export async function fetchGkeToken(env: NodeJS.ProcessEnv): Promise<CloudToken> {
  // The library would ask a proxy for the metadata server too, and get the proxy's own identity or none.
  const metadata = env.GCE_METADATA_HOST?.replace(/:\d+$/, "") ?? METADATA_HOSTS;
  env.NO_PROXY = [env.NO_PROXY ?? env.no_proxy ?? [], metadata].flat().join(",");
  // A token needs no project. Without one, the library would run gcloud and call other services to find it.
  const client = await new GoogleAuth({ scopes: SCOPES, projectId: "-" }).getClient();
  const { token, res } = await client.getAccessToken();
  const lifetime = Number(res?.data?.expires_in) * 1000;
  return { token: token ?? "", expires: client.credentials.expiry_date ?? (Date.now() + lifetime || undefined) };
}
