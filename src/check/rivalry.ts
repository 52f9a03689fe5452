/** Objects that two Applications declare. Argo CD warns of them, and Fairlead lets only one app have each. Pure. */
import type { Declared } from "../plan/declared.ts";
import { firstFew } from "../resource/errors.ts";
import { groupBy } from "../resource/group.ts";
import { formatRef } from "../resource/identity.ts";
import type { Finding } from "./report.ts";

/** Gives what an app's objects share with those of the apps before it. */
export type Rivalry = (app: string, server: string, declared: readonly Declared[]) => Finding[];

export function newRivalry(): Rivalry {
  const owners = new Map<string, string>();
  return (app, server, declared) => {
    const plain = declared.filter(({ placement }) => !placement.hook && placement.phases.length > 0);
    const byOwner = groupBy(plain, ({ key }) => {
      const owner = owners.get(`${server} ${key}`) ?? app;
      owners.set(`${server} ${key}`, owner);
      return owner;
    });
    // Two of one name are the same app, in its versions for two clusters.
    byOwner.delete(app);
    return Array.from(byOwner, ([owner, shared]) => {
      const refs = firstFew(shared.map(({ ref }) => formatRef(ref))).join(", ");
      const message = `The Application ${owner} also declares ${refs}, and only one app can have an object.`;
      return { type: "unsupported", message, origin: shared[0]?.origin };
    });
  };
}
