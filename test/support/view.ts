import { getKindKey } from "../../src/core/identity.ts";
import type { KubeObject } from "../../src/core/object.ts";
import { type ClusterView, getObjectIndexes, getQueryIndex } from "../../src/core/view.ts";

/** A view of a cluster that holds these objects and no others. */
export function createView(objects: readonly KubeObject[]): ClusterView {
  return {
    find: (query) =>
      objects.filter(
        (object) =>
          getKindKey(object) === query.kind &&
          object.metadata.namespace === query.namespace &&
          getObjectIndexes(object).includes(getQueryIndex(query)),
      ),
  };
}
