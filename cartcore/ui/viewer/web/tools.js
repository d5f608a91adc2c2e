// The editor's tools. `press` returns the drag that it starts, or nothing to let the image pan.
import { distanceMm, forPixelsNearLine, forPixelsWound } from "./raster.js";

const GRAB_PIXELS = 10;
const TREMOR_PIXELS = 3;
const HANDLE_SPACING_MM = 4;
const HANDLE_REACH_MM = 5;

class Tool {
  constructor(editor, details) {
    Object.assign(this, { editor }, details);
  }

  get geometry() {
    return this.editor.viewer.geometry;
  }

  /** The index of the nearest of `points` that is within the pointer's grasp, or -1. */
  grasped(points, pointer, panel) {
    const distances = points.map((point) => distanceMm(point, pointer, this.geometry));
    const least = distances.reduce((a, b) => Math.min(a, b), GRAB_PIXELS / panel.scale);
    return distances.indexOf(least);
  }

  mark(mask, pixel, label) {
    const { editor } = this;
    const isSpared = editor.isBone(mask[pixel]) ? !label : editor.isHidden(mask[pixel]);
    if (!isSpared) mask[pixel] = label;
  }
}

export class Brush extends Tool {
  press(event, panel) {
    const { editor } = this;
    const draft = editor.work.draft(editor.slice);
    const label = this.erases || event.shiftKey ? 0 : editor.paint();
    let last = panel.pointOf(event);
    const move = (moved) => {
      const point = panel.pointOf(moved);
      forPixelsNearLine(last, point, editor.brushMm / 2, this.geometry, (pixel) =>
        this.mark(draft.after, pixel, label),
      );
      last = point;
      editor.preview(draft);
    };
    move(event);
    return { move, end: () => editor.commitPixels(draft) };
  }

  draw(panel, pointer) {
    const { brushMm, tissue } = this.editor;
    const colour = this.erases ? "#FFFFFF" : tissue.colour;
    if (pointer) panel.dots([pointer], (brushMm / 2) * panel.scale, "transparent", colour);
  }
}

export class ControlPoints extends Tool {
  outlines() {
    const { work, slice, viewer } = this.editor;
    return work.layer.outlines(slice).filter(({ label }) => viewer.isShown(label));
  }

  /** Handles sit where an outline crosses a fixed grid, so they stay put as other parts move. */
  handles({ smooth }) {
    const { rowMm, columnMm } = this.geometry;
    const cell = ([row, column]) =>
      [row * rowMm, column * columnMm].map((mm) => Math.floor(mm / HANDLE_SPACING_MM)).join();
    const handles = [smooth[0]];
    smooth.forEach((point, i) => {
      const isClear = distanceMm(point, handles.at(-1), this.geometry) > HANDLE_SPACING_MM / 2;
      if (isClear && cell(point) !== cell(smooth.at(i - 1))) handles.push(point);
    });
    return handles;
  }

  press(event, panel) {
    const { editor, geometry } = this;
    const start = panel.pointOf(event);
    const vertices = this.outlines().flatMap((outline) =>
      outline.smooth.map((point, i) => ({ outline, point, i })),
    );
    const held =
      vertices[
        this.grasped(
          vertices.map(({ point }) => point),
          start,
          panel,
        )
      ];
    if (!held) return null;
    const { points, smooth, label } = held.outline;
    const pulls = this.pulls(smooth, held.i);
    const draft = editor.work.draft(editor.slice);
    const move = (moved) => {
      const shift = panel.pointOf(moved).map((value, axis) => value - start[axis]);
      const pulled = points.map((point, i) =>
        pulls[i] ? smooth[i].map((value, axis) => value + pulls[i] * shift[axis]) : point,
      );
      // Only the ground between the old outline and the new one changes hands.
      draft.after.set(draft.before);
      forPixelsWound([pulled, points.toReversed()], geometry, (pixel, turns) => {
        if (turns > 0) this.mark(draft.after, pixel, label);
        else if (draft.before[pixel] === label) draft.after[pixel] = 0;
      });
      this.dragged = pulled[held.i];
      editor.preview(draft);
    };
    const end = () => {
      this.dragged = null;
      editor.commitPixels(draft);
    };
    return { move, end };
  }

  /** How much of a drag each point follows: all at the hand, fading along the outline. */
  pulls(points, held) {
    const pulls = new Array(points.length).fill(0);
    for (const direction of [1, -1]) {
      let alongMm = 0;
      for (let n = 0; n < points.length / 2 && alongMm < HANDLE_REACH_MM; n++) {
        const i = (held + direction * n + points.length) % points.length;
        pulls[i] = (1 + Math.cos((Math.PI * alongMm) / HANDLE_REACH_MM)) / 2;
        alongMm += distanceMm(points[i], points.at((i + direction) % points.length), this.geometry);
      }
    }
    return pulls;
  }

  draw(panel, pointer) {
    const all = [];
    for (const outline of this.outlines()) {
      const handles = this.handles(outline);
      panel.dots(handles, 2.5, "#FFFFFF", this.editor.colourOf(outline.label));
      all.push(...handles);
    }
    const lit = this.dragged ?? (pointer && all[this.grasped(all, pointer, panel)]);
    if (lit) panel.dots([lit], 5.5, "#FFFFFF", "#000000");
  }
}

/** A closed shape, drawn by clicking its corners or by dragging round it. */
export class Polygon extends Tool {
  points = [];
  presses = []; // how many points there were before each

  press(event, panel) {
    const point = panel.pointOf(event);
    if (this.points.length && this.slice !== this.editor.slice) this.finish();
    if (!this.points.length)
      Object.assign(this, { slice: this.editor.slice, erases: event.shiftKey });
    const atStart = () => this.grasped([this.points[0]], this.points.at(-1), panel) === 0;
    const hasLeftStart = () =>
      this.points.some((other) => this.grasped([this.points[0]], other, panel) < 0);
    this.presses.push(this.points.length);
    this.points.push(point);
    return {
      move: (moved) => this.points.push(panel.pointOf(moved)),
      end: () => this.points.length > 3 && hasLeftStart() && atStart() && this.finish(),
    };
  }

  finish() {
    const { points } = this;
    this.cancel();
    if (points.length > 2) this.use(points);
  }

  /** Takes back the last corner, or the last stretch that was dragged. */
  stepBack() {
    this.points.length = this.presses.pop() ?? 0;
    this.editor.viewer.redraw();
  }

  cancel() {
    Object.assign(this, { points: [], presses: [] });
    this.editor.viewer.redraw();
  }

  use(points) {
    const draft = this.editor.work.draft(this.slice);
    const label = this.erases ? 0 : this.editor.paint();
    forPixelsWound([points], this.geometry, (pixel) => this.mark(draft.after, pixel, label));
    this.editor.commitPixels(draft);
  }

  draw(panel, pointer) {
    if (!this.points.length || this.slice !== this.editor.slice) return;
    const colour = this.erases ? "#FFFFFF" : this.editor.tissue.colour;
    const path = panel.path([pointer ? [...this.points, pointer] : this.points], false);
    panel.fill(path, colour, 0.2);
    panel.stroke(path, colour, 1.5);
    panel.dots([this.points[0]], 5, colour, "#FFFFFF");
  }
}

export class StartContour extends Polygon {
  use(points) {
    const label = this.editor.paint();
    const inImage = points.map((point) => this.editor.withinImage(point));
    this.editor.work.commitContours(this.slice, [{ label, points: inImage }], [label]);
  }

  revert() {
    const { work, slice } = this.editor;
    const labels = work.contours[slice]?.map(({ label }) => label);
    if (labels?.length) work.commitContours(slice, [], labels);
  }

  draw(panel, pointer) {
    const { work, slice } = this.editor;
    for (const { label, points } of work.contours[slice] ?? []) {
      panel.stroke(panel.path([points]), this.editor.colourOf(label), 1, [2, 4]);
    }
    super.draw(panel, pointer);
  }
}

/** Points on the tibial cartilage, for the methods that start from clicks. */
export class Clicks extends Tool {
  get hint() {
    const others = this.editor.given.clicksPerPlate - 2;
    const along = others ? `, then up to ${others} points along it` : "";
    return `Click the tibial cartilage's two ends${along}. Drag a point to move it. Shift starts a second plate.`;
  }

  /** The slice's plates: the user's own, or else those carried over or proposed. */
  plates() {
    const { work, given, slice } = this.editor;
    return work.clicks[slice] ?? given.proposed[slice] ?? [];
  }

  press(event, panel) {
    const { editor } = this;
    const { slice } = editor;
    const pointer = editor.withinImage(panel.pointOf(event));
    let plates = structuredClone(this.plates());
    let held = plates.flat()[this.grasped(plates.flat(), pointer, panel)];
    let isBorrowed = held && !editor.work.clicks[slice];
    if (!held) {
      const isFull = plates.at(-1)?.length >= editor.given.clicksPerPlate;
      if (!editor.work.clicks[slice] || (isFull && !event.shiftKey)) plates = [];
      if (!plates.length || event.shiftKey) plates.push([]);
      plates.at(-1).push((held = pointer));
    }
    this.moving = plates;
    editor.viewer.redraw();
    const move = (moved) => {
      held.splice(0, 2, ...editor.withinImage(panel.pointOf(moved)));
      isBorrowed &&= distanceMm(held, pointer, this.geometry) * panel.scale < TREMOR_PIXELS;
    };
    const end = () => {
      this.moving = null;
      // A click that happens to land on a proposed point is a first click like any other.
      editor.work.commitClicks(slice, isBorrowed ? [[pointer]] : plates);
    };
    return { move, end };
  }

  revert() {
    const { work, slice } = this.editor;
    if (work.clicks[slice]) work.commitClicks(slice, null);
  }

  draw(panel) {
    const isOwn = this.moving || this.editor.work.clicks[this.editor.slice];
    panel.dots(
      (this.moving ?? this.plates()).flat(),
      5,
      isOwn ? "#F0E442" : "transparent",
      isOwn ? "#000000" : "#F0E442",
    );
  }
}
