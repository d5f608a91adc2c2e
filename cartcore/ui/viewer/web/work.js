// What the user has drawn: the server's last word, with the edits made since laid over it.
//
// An edit has a `target`, a `name` and one of these forms. edits.py is the other end.
//   {kind: "pixels", slice, runs, seen, settles}   the pixels that change, and the slice before
//   {kind: "fill", slice}                          the gap at this slice
//   {kind: "settle", slices}                       what these slices do not hold is absent
//   {kind: "revert", slice}
//   {kind: "clicks", slice, plates}                lists of points, or null to forget the slice's
//   {kind: "contours", slice, drawn, insteadOf}    [{label, points}], in place of these labels'
//   {kind: "undo"}, {kind: "redo"}                 of the edit that has this name
import { post, unsavedEdits } from "./outbox.js";
import { paintRuns, runsFromText, runsOfChange, runsToText } from "./runs.js";

const records = new Map(); // by `history`, so that undo outlives a change of page

export class Work {
  constructor(given, layer) {
    if (!records.has(given.history)) {
      const unconfirmed = unsavedEdits(given.work).filter(({ target }) => target === given.target);
      records.set(given.history, { unconfirmed, done: [], undone: [] });
    }
    Object.assign(this, { layer, given, record: records.get(given.history) });
    this.clicks = { ...given.clicks };
    this.contours = { ...given.contours };
    this.edited = new Set(given.edited);
    layer.changed.clear();
    this.record.unconfirmed = this.record.unconfirmed.filter(({ number }) => number > given.saved);
    this.record.unconfirmed.forEach((edit) => this.show(edit));
  }

  show(edit) {
    const { kind, slice } = edit;
    if (kind === "clicks") this.clicks[slice] = edit.plates;
    if (kind === "contours") {
      const others = this.contours[slice]?.filter(({ label }) => !edit.insteadOf.includes(label));
      this.contours[slice] = [...(others ?? []), ...edit.drawn];
    }
    if (kind === "pixels") {
      this.layer.change(slice, paintRuns(this.layer.mask(slice), runsFromText(edit.runs)));
      this.edited.add(slice);
    }
    if (kind === "revert") {
      this.edited.delete(slice);
      if (this.given.isTracing) this.layer.change(slice, new Uint8Array(), false);
    }
  }

  /** `looks` is shown until the server has answered. */
  send(edit, looks) {
    this.show(looks);
    const { work, target } = this.given;
    this.record.unconfirmed.push({ ...looks, number: post({ ...edit, work, target }) });
  }

  /** `reverse` is only how an undo looks meanwhile: another tab may have drawn there too. */
  commit(edit, reverse = {}) {
    const name = crypto.getRandomValues(new Uint32Array(3)).join("-");
    this.record.done.push({ name, edit, reverse });
    this.record.undone = [];
    this.send({ ...edit, name }, edit);
  }

  /** A slice as it is now, and a copy, `after`, to draw on and pass to `commitPixels`. */
  draft(slice) {
    const before = this.layer.mask(slice);
    return { slice, before, after: before.slice(), wasLabelled: this.layer.isLabelled(slice) };
  }

  commitPixels({ slice, before, after, wasLabelled }, settles = false) {
    const text = (to, from) => runsToText(runsOfChange(to, from));
    const runs = text(after, before);
    this.layer.change(slice, before, wasLabelled);
    if (!runs && !settles) return;
    this.commit(
      { kind: "pixels", slice, runs, seen: text(before), settles },
      wasLabelled ? { kind: "pixels", slice, runs: text(before, after) } : { kind: "revert", slice },
    );
  }

  commitClicks(slice, plates) {
    this.commit(
      { kind: "clicks", slice, plates },
      { kind: "clicks", slice, plates: this.clicks[slice] ?? null },
    );
  }

  commitContours(slice, drawn, insteadOf) {
    const replaced = this.contours[slice]?.filter(({ label }) => insteadOf.includes(label));
    const edit = { kind: "contours", slice, drawn, insteadOf };
    this.commit(edit, { ...edit, drawn: replaced ?? [] });
  }

  /** Undoes or redoes one step, and returns the slice where that shows. */
  retrace(forwards) {
    const { done, undone } = this.record;
    const step = (forwards ? undone : done).pop();
    if (!step) return null;
    (forwards ? done : undone).push(step);
    const { name, edit, reverse } = step;
    this.send({ kind: forwards ? "redo" : "undo", name }, forwards ? edit : reverse);
    return edit.slice;
  }
}
