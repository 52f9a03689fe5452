import { GoogleAuth } from "google-auth-library";
import type { CloudToken } from "./request.ts";

/** With the second, GKE knows a service account by its address and not by its number. */
const SCOPES = ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"];

/** An access token from the application default credentials: a file, or else the metadata server. */
export async function fetchGkeToken(): Promise<CloudToken> {
  // A token needs no project. Without one, the library would run gcloud and call other services to find it.
  const client = await new GoogleAuth({ scopes: SCOPES, projectId: "-" }).getClient();
  const { token, res } = await client.getAccessToken();
  const lifetime = Number(res?.data?.expires_in) * 1000;
  return { token: token ?? "", expires: client.credentials.expiry_date ?? (Date.now() + lifetime || undefined) };
}
