// The editor's toolbar and commands, on the viewer's first panel.
import { button, clamp, element, group, slider, swatch } from "./dom.js";
import { isSavingFailing, outboxWatchers, unsavedEdits } from "./outbox.js";
import { Brush, Clicks, ControlPoints, Polygon, StartContour } from "./tools.js";
import { Work } from "./work.js";

const BRUSH_LIMITS_MM = [0.5, 12];
const CLOSING_HINT = "Click corners or drag. Close at the first point, or with Enter.";
const CORNERS_HINT = "Enter closes the shape. Backspace takes back the last point. Esc cancels.";
const OVERRULED_HINT =
  "Your edits on this slice overrule the method. Revert the slice to see what it finds.";

const choices = { tool: null, tissue: 0, brushMm: 2 }; // these outlive a change of page

function keyed(key, ...details) {
  const made = button(...details);
  made.append(element("kbd", { ariaHidden: true }, key));
  return made;
}

export class Editor {
  constructor(viewer) {
    this.viewer = viewer;
    this.allTools = [
      new ControlPoints(this, {
        name: "Points",
        key: "a",
        hint: "Drag a control point, or any part of an outline.",
      }),
      new Brush(this, {
        name: "Brush",
        key: "b",
        hint: "Paint the chosen tissue. Shift erases.",
      }),
      new Brush(this, { name: "Eraser", key: "e", hint: "Erase any outline.", erases: true }),
      new Polygon(this, {
        name: "Polygon",
        key: "p",
        hint: `${CLOSING_HINT} Start with Shift to cut away.`,
      }),
      new Clicks(this, { name: "Clicks", key: "k", needs: "clicksPerPlate" }),
      new StartContour(this, {
        name: "Start contour",
        key: "s",
        needs: "takesContours",
        hint: `Draw round the tissue: the snake starts there. ${CLOSING_HINT}`,
      }),
    ];
    this.size = slider("Size", ...BRUSH_LIMITS_MM, 0.5, (mm) => this.setBrush(mm));
    this.sizeLabel = element("span");
    this.undo = button("↶ Undo", "Undo (Ctrl + Z)", () => this.retrace(false));
    this.redo = button("↷ Redo", "Redo (Ctrl + Shift + Z)", () => this.retrace(true));
    this.status = element("span", { className: "status", role: "status" });
    this.hint = element("div", { className: "hint" });
    this.bar = element("div", { className: "tools" });
    viewer.stage.prepend(this.bar);
    viewer.stage.after(this.hint);
    outboxWatchers.add(this.changed);
  }

  update(given) {
    const { viewer } = this;
    const isSameJob = ["history", "canDraw"].every((key) => this.given?.[key] === given[key]);
    if (!isSameJob) this.tool?.finish?.();
    this.given = given;
    this.work = new Work(given, viewer.panels[0].layer);
    if (isSameJob) return;
    this.tools = this.allTools.filter(({ needs }) => given[needs ?? "canDraw"]);
    const natural = given.clicksPerPlate ? "Clicks" : given.isTracing ? "Polygon" : "Points";
    const preferred = [choices.target === given.target && choices.tool, natural];
    const names = this.tools.map(({ name }) => name);
    const tool = preferred.find((name) => names.includes(name)) ?? names[0];
    Object.assign(choices, { target: given.target, tool });
    this.buildBar();
  }

  buildBar() {
    this.toolButtons = this.tools.map((tool) =>
      keyed(tool.key.toUpperCase(), tool.name, tool.hint, () => this.choose({ tool: tool.name })),
    );
    this.tissues = this.viewer.data.tissues.filter(({ label }) =>
      this.given.labels.includes(label),
    );
    this.tissueButtons = this.tissues.map(({ name, title, colour }, i) => {
      const made = keyed(i + 1, name, `Draw ${title.toLowerCase()}`, () =>
        this.choose({ tissue: i }),
      );
      made.prepend(swatch(colour));
      return made;
    });
    const complete = "What this slice does not hold is absent. With Shift, on all traced slices";
    const commands = [
      keyed("F", "Fill between", "Fill in between drawn slices", () => this.fillBetween()),
      ...(this.given.isTracing
        ? [keyed("C", "Complete", complete, (event) => this.complete(event.shiftKey))]
        : []),
      keyed("X", "None here", "This slice holds nothing to outline", () => this.markEmpty()),
      keyed("Del", "Revert slice", "Forget what you did on this slice", () => this.revert()),
    ];
    const size = element("label", {}, this.sizeLabel, this.size);
    const groups = [this.toolButtons, this.tissueButtons, commands, [this.undo, this.redo]];
    this.bar.replaceChildren(...groups.map((buttons) => group(...buttons)), size, this.status);
  }

  close() {
    this.tool.finish?.();
    outboxWatchers.delete(this.changed);
    this.bar.remove();
    this.hint.remove();
  }

  get tool() {
    return this.tools?.find(({ name }) => name === choices.tool);
  }

  get tissue() {
    return this.tissues[choices.tissue] ?? this.tissues[0];
  }

  get brushMm() {
    return choices.brushMm;
  }

  get slice() {
    return this.viewer.scan.slice;
  }

  colourOf(label) {
    return this.viewer.data.tissues.find((tissue) => tissue.label === label).colour;
  }

  isBone(label) {
    return this.viewer.data.bones.includes(label);
  }

  /** Nobody should change what they cannot see. */
  isHidden(label) {
    return !this.viewer.isShown(label);
  }

  /** The chosen tissue's label, which is shown from now on. */
  paint() {
    if (this.isHidden(this.tissue.label)) this.viewer.toggle(this.tissue.label);
    return this.tissue.label;
  }

  withinImage([row, column]) {
    const { rows, columns } = this.viewer.geometry;
    return [clamp(row, 0, rows - 1), clamp(column, 0, columns - 1)];
  }

  isEdited(slice) {
    return this.work.edited.has(slice);
  }

  isGuided(slice) {
    return Boolean(this.work.clicks[slice] || this.work.contours[slice]?.length);
  }

  shortcuts() {
    return [
      ["[ ]", "brush size"],
      ["Ctrl + Z", "undo"],
      ["Ctrl + Y", "redo"],
      ["Space + drag", "pan"],
    ];
  }

  actionFor(key, shift) {
    const tool = this.tools.find((found) => found.key === key);
    if (tool) return () => this.choose({ tool: tool.name });
    if (this.tissues[key - 1]) return () => this.choose({ tissue: key - 1 });
    return {
      "[": () => this.setBrush(this.brushMm - 0.5),
      "]": () => this.setBrush(this.brushMm + 0.5),
      f: () => this.fillBetween(),
      c: () => this.complete(shift),
      x: () => this.markEmpty(),
      delete: () => this.revert(),
      backspace: () => (this.tool.stepBack ? this.tool.stepBack() : this.revert()),
      enter: () => this.tool.finish?.(),
      escape: () => this.tool.cancel?.(),
      "ctrl+z": () => this.retrace(shift),
      "ctrl+y": () => this.retrace(true),
    }[key];
  }

  choose(choice) {
    if (choice.tool) this.tool.finish?.();
    Object.assign(choices, choice);
    this.tell(null);
  }

  setBrush(mm) {
    this.choose({ brushMm: clamp(mm, ...BRUSH_LIMITS_MM) });
  }

  tell(message) {
    this.message = message;
    this.viewer.redraw();
  }

  changed = () => {
    this.viewer.controls.drawProfile();
    this.viewer.redraw();
  };

  press(event, panel) {
    if (this.viewer.overlay === "Off") this.viewer.setOverlay("Outline");
    this.tell(null);
    return this.tool.press(event, panel);
  }

  hover(pointer) {
    this.pointer = pointer;
    this.viewer.redraw();
  }

  preview(draft) {
    this.draft = draft;
    this.viewer.redraw();
  }

  commitPixels(draft, settles) {
    this.draft = null;
    this.work.commitPixels(draft, settles);
    this.viewer.redraw();
  }

  retrace(forwards) {
    if (this.draft) return;
    if (this.tool.points?.length) return this.tool.cancel();
    const slice = this.work.retrace(forwards);
    if (slice !== null && slice !== this.slice) this.viewer.goTo(slice);
    this.tell(null);
  }

  markEmpty() {
    if (this.tool instanceof Clicks) return this.work.commitClicks(this.slice, []);
    if (!this.given.canDraw) return;
    const draft = this.work.draft(this.slice);
    draft.after = draft.before.map((one) => (this.isBone(one) || this.isHidden(one) ? one : 0));
    this.commitPixels(draft, this.given.isTracing);
  }

  /** In a tracing, a tissue that a slice lacks is untraced until the slice is said to be complete. */
  complete(everywhere) {
    if (!this.given.isTracing) return;
    const slices = [...this.work.edited].filter((slice) => everywhere || slice === this.slice);
    if (!slices.length) return this.tell("Trace this slice first, or press X if it holds nothing.");
    this.work.commit({ kind: "settle", slice: this.slice, slices });
    const which = everywhere ? "the traced slices do" : "this slice does";
    this.tell(`What ${which} not hold now counts as absent.`);
  }

  /** Forgets the slice's edits, or else the clicks or contours that the tool made there. */
  revert() {
    if (this.isEdited(this.slice)) this.work.commit({ kind: "revert", slice: this.slice });
    else this.tool.revert?.();
  }

  /** The server finds the gap, since it knows which tissue was drawn on which slice. */
  fillBetween() {
    const drawn = [...this.work.edited];
    if (Math.min(...drawn) > this.slice || Math.max(...drawn) < this.slice || drawn.length < 2)
      return this.tell("Draw on two slices with a gap between them, then fill in from either.");
    this.work.commit({ kind: "fill", slice: this.slice });
    this.tell("What is filled in is dashed, and its slices are striped in the bar.");
  }

  /** Before the panel is drawn: a stroke under way goes on top of whatever the server last sent. */
  prepare() {
    if (this.draft) this.work.layer.change(this.draft.slice, this.draft.after);
  }

  draw(panel) {
    const { tool, work } = this;
    if (this.viewer.overlay !== "Off" && panel.width) tool.draw(panel, this.pointer);
    this.toolButtons.forEach((one, i) => (one.ariaPressed = this.tools[i] === tool));
    this.tissueButtons.forEach(
      (one, i) => (one.ariaPressed = this.tissues[i] === this.tissue),
    );
    this.size.value = this.brushMm;
    this.sizeLabel.textContent = `${this.brushMm.toFixed(1)} mm`;
    this.size.parentElement.style.visibility = tool instanceof Brush ? "" : "hidden";
    this.undo.disabled = !work.record.done.length;
    this.redo.disabled = !work.record.undone.length;
    const usual = tool.needs && this.isEdited(this.slice) ? OVERRULED_HINT : tool.hint;
    this.hint.textContent = this.message ?? (tool.points?.length ? CORNERS_HINT : usual);
    const isSaving = unsavedEdits(this.given.work).length > 0;
    const waiting = isSavingFailing() ? "Not saved" : "Saving…";
    this.status.textContent = isSaving ? waiting : "All edits saved";
    this.status.classList.toggle("saving", isSaving);
  }
}
