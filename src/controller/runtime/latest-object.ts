import type { KubeObject } from "../../core/object.ts";

const getVersion = ({ metadata }: KubeObject): number => Number(metadata.resourceVersion);

/**
 * The newest known state of an object that is both watched and written. The answer to a write may be ahead of the watch,
 * but versions also go back, as after a restore of etcd. So only the watch's own order is trusted.
 */
export class LatestObject<T extends KubeObject> {
  value: T;
  #watched: number;

  constructor(object: T) {
    this.value = object;
    this.#watched = getVersion(object);
  }

  /** Takes what a watch or a list has brought, and says whether that is news. */
  observe(object: T, isListed: boolean): boolean {
    const [version, known] = [getVersion(object), getVersion(this.value)];
    const isNews = version > known || (version < known && (isListed || version < this.#watched));
    this.#watched = version;
    // Also at the same version, so that only the watch's copy is kept.
    if (isNews || version === known) this.value = object;
    return isNews;
  }

  /** Takes the answer to a write, and says whether that is news. */
  recordWrite(object: T): boolean {
    const isNews = object.metadata.uid === this.value.metadata.uid && getVersion(object) > getVersion(this.value);
    if (isNews) this.value = object;
    return isNews;
  }
}
