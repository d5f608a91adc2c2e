// The editor's toolbar and commands, on the viewer's first panel.
import { button, clamp, element, group, slider, swatch } from "./dom.js";
import { outboxWatchers, unsavedEdits } from "./outbox.js";
import { Brush, Clicks, ControlPoints, Polygon, StartContour } from "./tools.js";
import { Work } from "./work.js";

const BRUSH_LIMITS_MM = [0.5, 12];
const CLOSING_HINT = "Click corners or drag. Close at the first point, or with Enter. Esc cancels.";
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
    const isSameJob = this.given?.history === given.history;
    if (!isSameJob) this.tool?.finish?.();
    this.given = given;
    this.work = new Work(viewer.data.series, given, viewer.panels[0].layer);
    if (isSameJob) return;
    this.tools = this.allTools.filter(({ needs }) => !needs || given[needs]);
    const natural = given.clicksPerPlate ? "Clicks" : given.isTracing ? "Polygon" : "Points";
    const remembered = choices.target === given.target ? choices.tool : natural;
    Object.assign(choices, { target: given.target, tool: remembered });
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
    const commands = [
      keyed("F", "Fill between", "Fill in between drawn slices", () => this.fillBetween()),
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

  withinImage([row, column]) {
    const { rows, columns } = this.viewer.geometry;
    return [clamp(row, 0, rows - 1), clamp(column, 0, columns - 1)];
  }

  isEdited(slice) {
    return this.work.edited.has(slice);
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
      x: () => this.markEmpty(),
      delete: () => this.revert(),
      backspace: () => this.revert(),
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
    const { viewer } = this;
    // Nobody should draw what they cannot see.
    if (viewer.overlay === "Off") viewer.setOverlay("Outline");
    if (!viewer.isShown(this.tissue.label)) viewer.toggle(this.tissue.label);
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

  commitPixels(draft, evenIfSame) {
    this.draft = null;
    this.work.commitPixels(draft, evenIfSame);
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
    const draft = this.work.draft(this.slice);
    this.commitPixels(
      { ...draft, after: draft.before.map((label) => (this.isBone(label) ? label : 0)) },
      !draft.wasLabelled,
    );
  }

  /** Forgets the slice's edits, or else the clicks or contours that the tool made there. */
  revert() {
    if (this.isEdited(this.slice)) this.work.commitRevert(this.slice);
    else this.tool.revert?.();
  }

  /** Fills the gap between drawn slices that the user is in, or else the shorter one beside them. */
  fillBetween() {
    const { slice } = this;
    const drawn = [...this.work.edited].sort((a, b) => a - b);
    const [gap] = drawn
      .slice(1)
      .map((last, i) => [drawn[i], last])
      .filter(([first, last]) => last - first > 1 && first <= slice && slice <= last)
      .sort((a, b) => a[1] - a[0] - (b[1] - b[0]));
    if (!gap)
      return this.tell("Draw on two slices with a gap between them, then fill in from either.");
    this.work.commitFill(...gap);
    this.tell(
      `Filled in between slices ${gap[0] + 1} and ${gap[1] + 1}, for each tissue that both hold.`,
    );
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
    this.hint.textContent =
      this.message ?? (tool.needs && this.isEdited(this.slice) ? OVERRULED_HINT : tool.hint);
    const isSaving = unsavedEdits(work.series).length > 0;
    this.status.textContent = isSaving ? "Saving…" : "All edits saved";
    this.status.classList.toggle("saving", isSaving);
  }
}
