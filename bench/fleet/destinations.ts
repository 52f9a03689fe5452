/** Many destinations, which are one server behind as many relays: whether faulty ones slow the healthy ones. */
import type { KubeObject } from "../../src/core/object.ts";
import { SECOND } from "../../src/core/units.ts";
import { openRefusingPort, openRelay, openSilentPort, type Relay } from "../relay.ts";
import type { Results } from "../report.ts";
import { requestToken, type Server } from "../server.ts";
import { buildApplication, buildFolders, formatNamespace, listIndexes, scaleCount } from "./apps.ts";
import { measureCommits } from "./commit.ts";
import { measureFirstSync } from "./first-sync.ts";
import { measureHeals } from "./heal.ts";
import { runWithReplicas, startReplica } from "./replica.ts";
import { createRecorder, runWithFleet } from "./setup.ts";

export const ALL_HEALTHY = "80 of 100 destinations, the others healthy";
export const SOME_FAULTY = "80 of 100 destinations, the others slow or dead";

type Opener = (port: number) => Promise<Relay>;

const openSlowRelay: Opener = (port) => openRelay(port, 2 * SECOND);
/** The faults among each 20 destinations, by place. They are spread, so that their apps are all over a queue. */
const FAULTS: Readonly<Record<number, Opener>> = {
  0: openSlowRelay,
  5: openRefusingPort,
  10: openSlowRelay,
  15: openSilentPort,
};
const GROUP = 20;

const findFault = (destination: number): Opener | undefined => FAULTS[destination % GROUP];

/**
 * Makes an account with rights only in some apps' namespaces, and gives its token. With rights everywhere, each
 * destination's watch would bring the objects of all 100, as no set of real clusters does.
 */
async function createLogin(
  { admin }: Server,
  account: { name: string; namespace: string },
  indexes: readonly number[],
): Promise<string> {
  const bindings = [...new Set(indexes.map(formatNamespace))].map((namespace) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "RoleBinding",
    metadata: { name: account.name, namespace },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ kind: "ServiceAccount", ...account }],
  }));
  await admin.applyAll([{ apiVersion: "v1", kind: "Namespace", metadata: { name: account.namespace } }]);
  await admin.applyAll([{ apiVersion: "v1", kind: "ServiceAccount", metadata: account }, ...bindings]);
  return requestToken(admin, account);
}

function buildClusterSecret(destination: number, server: string, bearerToken: string, ca: Buffer): KubeObject {
  const name = `cluster-${destination}`;
  const config = JSON.stringify({ bearerToken, tlsClientConfig: { caData: ca.toString("base64") } });
  return {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, namespace: "fairlead", labels: { "argocd.argoproj.io/secret-type": "cluster" } },
    stringData: { name, server, config },
  };
}

async function measureHealthy(hasFaults: boolean, scale: number, results: Results): Promise<void> {
  const destinations = listIndexes(GROUP * scaleCount(100 / GROUP, scale));
  const indexes = listIndexes(destinations.length * scaleCount(5, scale));
  const getDestination = (index: number): number => index % destinations.length;
  const record = createRecorder(results, hasFaults ? SOME_FAULTY : ALL_HEALTHY);
  await runWithFleet(indexes, buildFolders(indexes), async (whole) => {
    const { server, repository } = whole;
    // The other destinations have a user of their own, so that their requests are not counted.
    const other = await server.addUser("other");
    const relays = await Promise.all(
      destinations.map((each) => (hasFaults ? findFault(each)?.(server.port) : undefined) ?? openRelay(server.port, 0)),
    );
    try {
      const getUrl = (destination: number): string => `https://127.0.0.1:${relays[destination]?.port}`;
      for (const each of destinations) {
        const own = indexes.filter((index) => getDestination(index) === each);
        const account = { name: `cluster-${each}`, namespace: (findFault(each) ? other : server).name };
        await server.admin.applyAll([
          buildClusterSecret(each, getUrl(each), await createLogin(server, account, own), server.ca),
          ...own.map((index) => buildApplication(index, repository.url, { server: getUrl(each) })),
        ]);
      }
      const fleet = { ...whole, indexes: indexes.filter((index) => !findFault(getDestination(index))) };
      const replica = startReplica(server);
      await runWithReplicas([replica], async () => {
        await measureFirstSync(fleet, replica, record);
        await measureCommits(fleet, replica, 5, record);
        await measureHeals(fleet, replica, record);
      });
    } finally {
      for (const relay of relays) relay.close();
    }
  });
}

export async function measureDestinations(scale: number, results: Results): Promise<void> {
  for (const hasFaults of [false, true]) await measureHealthy(hasFaults, scale, results);
}
