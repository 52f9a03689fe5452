// What the demo prints once it runs.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { CLI } from "./server.mjs";

function quote(path) {
  return /^[\w/.@+-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

export function formatGuide({ sandbox, repository, controller, server, password }) {
  const bundled = join(sandbox.binaries, "kubectl");
  const kubectl = existsSync(bundled) ? quote(bundled) : "kubectl";
  return `
In another terminal, look at an app, and delete something to see it come back:

  export KUBECONFIG=${quote(sandbox.kubeconfig)}
  node ${quote(CLI)} app get hello
  ${kubectl} delete service web -n hello
  curl ${controller.url}/metrics

Edit ${quote(join(repository.folder, "app/web.yaml"))} and commit, and the cluster follows:

  git -C ${quote(repository.folder)} commit -am Change

On the page:

  catalog, hello   are healthy.
  cart, checkout   are broken by one image.
  billing          has a commit to preview and sync, and a release to roll back to.
  platform         has a child that crashes.
  search           has a rollout that waits for you to resume it.

  Address:   ${server.url}
  User:      admin (or developer, who sees only the project shop)
  Password:  ${password}

Ctrl-C stops it all, and removes the sandbox and the repository.`;
}
