// One segmentation in the browser, with the outlines of each slice traced when first seen.
import { traceOutlines } from "./outline.js";
import { countPixels, forEachRun, paintRuns, runsFromText, runsOfChange } from "./runs.js";

export const AGREED = 2;
export const DISPUTED = 4;

const LAYERS_KEPT = 40;
const keptLayers = new Map();

/** The server sends a layer once, and then only its id. Undefined if it is not here any more. */
export function recallLayer(described) {
  const whole = described.slices ? described : keptLayers.get(described.id);
  keptLayers.delete(described.id);
  if (whole) keptLayers.set(described.id, whole);
  if (keptLayers.size > LAYERS_KEPT) keptLayers.delete(keptLayers.keys().next().value);
  return whole;
}

export class Layer {
  constructor(described, geometry, bones = []) {
    this.bones = bones;
    this.described = described;
    this.geometry = geometry;
    this.received = [];
    this.changed = new Map(); // slice -> {runs, labelled}: edits that the server has yet to confirm
    this.traced = new WeakMap();
  }

  runs(slice) {
    if (this.changed.has(slice)) return this.changed.get(slice).runs;
    return (this.received[slice] ??= runsFromText(this.described.slices[slice] ?? ""));
  }

  isLabelled(slice) {
    return this.changed.get(slice)?.labelled ?? this.described.slices[slice] !== null;
  }

  /** Whether the tissue was looked for on this slice. */
  speaksFor(slice, label) {
    if (countPixels(this.runs(slice), label)) return true;
    const { labels, untraced } = this.described;
    return this.isLabelled(slice) && labels.includes(label) && !untraced[label]?.includes(slice);
  }

  /** The labels that were interpolated on this slice. */
  filledOn(slice) {
    const { filled } = this.described;
    return Object.keys(filled).filter((label) => filled[label].includes(slice)).map(Number);
  }

  mask(slice) {
    return paintRuns(new Uint8Array(this.geometry.rows * this.geometry.columns), this.runs(slice));
  }

  change(slice, mask, labelled = true) {
    this.changed.set(slice, { runs: runsOfChange(mask), labelled });
  }

  areaMm2(slice, label) {
    return countPixels(this.runs(slice), label) * this.geometry.rowMm * this.geometry.columnMm;
  }

  outlines(slice, kind = "soft") {
    const runs = this.runs(slice);
    if (!this.traced.has(runs)) this.traced.set(runs, {});
    const wanted = (label) => this.bones.includes(label) === (kind === "bone");
    const { rows, columns } = this.geometry;
    return (this.traced.get(runs)[kind] ??= traceOutlines(runs, rows, columns, wanted));
  }
}

/** Where layers agree and differ, on the slices and cartilages that at least two of them cover. */
export class Disagreement extends Layer {
  constructor(layers, geometry) {
    super(null, geometry);
    this.layers = layers;
  }

  isLabelled(slice) {
    return this.layers.filter((layer) => layer.isLabelled(slice)).length > 1;
  }

  runs(slice) {
    return (this.received[slice] ??= runsOfChange(this.compare(slice)));
  }

  compare(slice) {
    const verdicts = new Uint8Array(this.geometry.rows * this.geometry.columns);
    const labelled = this.layers.filter((layer) => layer.isLabelled(slice));
    const masks = new Map(labelled.map((layer) => [layer, layer.mask(slice)]));
    for (const label of new Set(labelled.flatMap((layer) => layer.described.labels))) {
      const voters = labelled.filter((layer) => layer.speaksFor(slice, label));
      const votes = voters.map((layer) => masks.get(layer));
      for (const layer of voters.length > 1 ? voters : []) {
        forEachRun(layer.runs(slice), (start, length, found) => {
          for (let pixel = start; found === label && pixel < start + length; pixel++) {
            const unanimous = votes.every((mask) => mask[pixel] === label);
            verdicts[pixel] = Math.max(verdicts[pixel], unanimous ? AGREED : DISPUTED);
          }
        });
      }
    }
    return verdicts;
  }
}
