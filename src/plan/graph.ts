import type { Edge } from "./plan.ts";

/** The edges among the steps of one stage. It refuses any edge that would close a cycle, so it never has one. */
export class Graph {
  private readonly edges = new Map<string, Map<string, Edge>>();

  after(id: string): Edge[] {
    return [...(this.edges.get(id)?.values() ?? [])];
  }

  /** These steps and all that they wait for. */
  closureOf(ids: readonly string[]): Set<string> {
    const reached = new Set(ids);
    for (const id of reached) for (const on of this.edges.get(id)?.keys() ?? []) reached.add(on);
    return reached;
  }

  /** Makes each of `ids` wait for all of `edges`, except those that one of the edges' targets waits for. */
  add(ids: readonly string[], edges: readonly Edge[]): void {
    const upstream = this.closureOf(edges.map(({ on }) => on));
    for (const id of ids.filter((each) => !upstream.has(each))) {
      const own = this.edges.get(id) ?? new Map<string, Edge>();
      this.edges.set(id, own);
      for (const edge of edges) if (!own.has(edge.on) || edge.until === "ready") own.set(edge.on, edge);
    }
  }

  /** These steps in their order, except that each comes after what it waits for. */
  sorted(ids: readonly string[]): string[] {
    const done = new Set<string>();
    const visit = (id: string): void => {
      if (done.has(id)) return;
      for (const on of this.edges.get(id)?.keys() ?? []) visit(on);
      done.add(id);
    };
    for (const id of ids) visit(id);
    return [...done];
  }
}
