/* Every stack's state names this module and these two exports, so they must stay. */

export { applicationProvider as Application } from "./application.ts";
export { syncProvider as Sync } from "./sync.ts";
