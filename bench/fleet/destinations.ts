/** Many destinations, which are one server behind as many relays: whether faulty ones slow the healthy ones. */
import type { KubeObject } from "../../src/core/object.ts";
import { SECOND } from "../../src/core/units.ts";
import { openRefusingPort, openRelay, openSilentPort, type Relay } from "../relay.ts";
import type { Results } from "../report.ts";
import { buildApplication, buildFolders, listIndexes, scaleCount } from "./apps.ts";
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
      await server.admin.applyAll([
        ...destinations.map((each) =>
          buildClusterSecret(each, getUrl(each), (findFault(each) ? other : server).token, server.ca),
        ),
        ...indexes.map((index) => buildApplication(index, repository.url, { server: getUrl(getDestination(index)) })),
      ]);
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
