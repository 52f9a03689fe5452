import type { Manifest, Origin } from "../../resource/object.ts";
import { collectManifests } from "../parse.ts";
import { Reading } from "../reading.ts";

/** A reading that takes programs' output too. A line of that is no line of the file behind it, so none is named. */
export class OutputReading extends Reading {
  readonly #rendered = new Set<string>();

  /** The manifests in what was made from `file`. */
  takeOutput(text: string, file: string): Manifest[] {
    this.#rendered.add(file);
    this.countBytes({ file }, Buffer.byteLength(text));
    return collectManifests(text, file, this).map(({ object }) => ({ object, origin: { file } }));
  }

  override report(origin: Origin, message: string): void {
    super.report(this.#shown(origin), message);
  }

  override refuse(origin: Origin, message: string): never {
    return super.refuse(this.#shown(origin), message);
  }

  #shown(origin: Origin): Origin {
    return this.#rendered.has(origin.file) ? { file: `${origin.file}, as rendered` } : origin;
  }
}
