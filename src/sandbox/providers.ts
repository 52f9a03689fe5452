/** How the sandbox stands in for a provisioner, a load balancer class or an ingress controller. */
export type Conduct = "works" | "fails" | "absent";

const RESERVED_DOMAIN = /(^|\.)(example|invalid|example\.(com|net|org))$/;

/** A manifest written for any cloud should work, so only names that no real provider can have are left unserved. */
export function conductOf(provider: string): Conduct {
  if (provider === "sandbox.invalid/failing") return "fails";
  if (provider === "kubernetes.io/no-provisioner" || provider === "absent") return "absent";
  const [domain = ""] = provider.split("/");
  return domain !== "sandbox.invalid" && RESERVED_DOMAIN.test(domain) ? "absent" : "works";
}
