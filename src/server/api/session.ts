/** The calls that begin and end a session, and say whose it is. They need no login. */
import * as z from "zod/mini";
import { definePublicCall } from "./call.ts";

const LOGIN = z.object({ username: z.string().check(z.maxLength(128)), password: z.string().check(z.maxLength(1024)) });

export const createSession = definePublicCall(LOGIN, async ({ username, password }, { services }) => ({
  token: await services.auth.logIn(username, password),
}));

/** The server keeps no session, so there is none to end. A client forgets its token. */
export const deleteSession = definePublicCall(z.unknown(), () => ({ token: "" }));

export const getUserInfo = definePublicCall(z.unknown(), async (_, { services, credentials }) => {
  const identity = await services.auth.identify(credentials);
  return identity ? { loggedIn: true, username: identity.name, iss: identity.issuer, groups: identity.groups } : {};
});
