import { Component, type ReactNode } from "react";
import { Blank } from "./states.tsx";

/** An Application may hold anything, and one that cannot be drawn must not leave the page blank. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Blank tone="warn" title="This cannot be shown">
        <p>{this.state.error.message}</p>
      </Blank>
    );
  }
}
