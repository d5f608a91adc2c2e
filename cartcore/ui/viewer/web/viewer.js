// Linked panels on one scan. Nothing here waits for the server.
import { Controls } from "./controls.js";
import { clamp, element } from "./dom.js";
import { Editor } from "./editor.js";
import { listenToKeys, listenToPointer } from "./gestures.js";
import { Disagreement, Layer } from "./layer.js";
import { Panel } from "./panel.js";
import { scanOf } from "./scans.js";

const REPORT_DELAY_MS = 150;
const NARROWEST_FIELD_MM = 8;

const preferences = { overlay: "Outline", hidden: new Set(["bones"]) };

export class Viewer {
  constructor(parent) {
    this.panels = [];
    this.layers = new Map();
    this.image = element("canvas");
    this.controls = new Controls(this);
    this.grid = element("div", { className: "panels" });
    const { top, bottom, shortcuts } = this.controls;
    this.stage = element("div", { className: "stage" }, this.grid);
    this.root = element(
      "div",
      { className: "viewer", tabIndex: 0 },
      top,
      this.stage,
      bottom,
      shortcuts,
    );
    this.root.onclick = (event) => event.detail && this.root.focus({ preventScroll: true });
    parent.append(this.root);
    this.closing = new AbortController();
    this.resizes = new ResizeObserver(() => {
      this.panels.forEach((panel) => panel.resize());
      this.draw();
    });
    listenToKeys(this, this.closing.signal);
  }

  update(data, report) {
    this.scan?.watchers.delete(this.redraw);
    Object.assign(this, { data, report, geometry: data.geometry, scan: scanOf(data.series) });
    this.scan.watchers.add(this.redraw);
    if (this.scan.request !== data.request.token) {
      Object.assign(this.scan, { request: data.request.token, slice: data.request.slice });
    }
    const known = this.layers;
    const layerOf = (described) =>
      known.get(described.id) ?? new Layer(described, this.geometry, data.bones);
    this.layers = new Map(data.layers.map((described) => [described.id, layerOf(described)]));
    this.layOutPanels();
    if (data.editor) (this.editor ??= new Editor(this)).update(data.editor);
    else this.editor = this.editor?.close();
    this.controls.rebuild();
    this.draw();
  }

  layOutPanels() {
    const { panels, height } = this.data;
    while (this.panels.length > panels.length) this.panels.pop().root.remove();
    while (this.panels.length < panels.length) {
      const panel = new Panel(this);
      this.panels.push(panel);
      this.grid.append(panel.root);
      this.resizes.observe(panel.canvas);
      listenToPointer(this, panel);
    }
    panels.forEach(({ title, colour, layer, against, disagreement }, i) => {
      const compared = disagreement.map((id) => this.layers.get(id));
      const shown = compared.length
        ? new Disagreement(compared, this.geometry)
        : this.layers.get(layer);
      this.panels[i].show({ title, colour, layer: shown, against: this.layers.get(against) });
    });
    const rows = Math.ceil(panels.length / 5);
    this.grid.style.setProperty("--columns", Math.ceil(panels.length / rows));
    this.grid.style.setProperty("--rows", rows);
    this.grid.style.height = height ? `${height}px` : "";
  }

  close() {
    this.closing.abort();
    this.resizes.disconnect();
    this.scan?.watchers.delete(this.redraw);
    this.editor?.close();
    clearTimeout(this.pendingReport);
  }

  get overlay() {
    return preferences.overlay;
  }

  get window() {
    return this.scan.window ?? this.data.window;
  }

  get wholeField() {
    const { rows, columns, rowMm, columnMm } = this.geometry;
    return {
      row: (rows - 1) / 2,
      column: (columns - 1) / 2,
      heightMm: rows * rowMm,
      widthMm: columns * columnMm,
    };
  }

  get field() {
    // The first sight of the joint is kept, so that the image holds still as outlines change.
    return this.scan.field ?? (this.scan.joint ??= this.data.joint) ?? this.wholeField;
  }

  isShown(kind) {
    return !preferences.hidden.has(kind);
  }

  toggle(kind) {
    if (!preferences.hidden.delete(kind)) preferences.hidden.add(kind);
    this.redraw();
  }

  setOverlay(overlay) {
    preferences.overlay = overlay;
    this.redraw();
  }

  setWindow(change) {
    const { width, level } = { ...this.window, ...change };
    this.scan.window = { width: clamp(width, 8, 400), level: clamp(level, 0, 255) };
    this.redraw();
  }

  setField(field) {
    const { rows, columns } = this.geometry;
    this.scan.field = {
      ...field,
      row: clamp(field.row, 0, rows),
      column: clamp(field.column, 0, columns),
    };
    this.redraw();
  }

  zoom(wanted, [row, column] = [this.field.row, this.field.column]) {
    const { field } = this;
    const factor = clamp(
      wanted,
      field.widthMm / this.wholeField.widthMm / 2,
      field.widthMm / NARROWEST_FIELD_MM,
    );
    this.setField({
      row: row + (field.row - row) / factor,
      column: column + (field.column - column) / factor,
      heightMm: field.heightMm / factor,
      widthMm: field.widthMm / factor,
    });
  }

  resetView() {
    Object.assign(this.scan, { field: null, joint: null, window: null });
    this.redraw();
  }

  step(slices) {
    this.goTo(this.scan.slice + slices);
  }

  goTo(slice) {
    this.scan.slice = clamp(slice, 0, this.geometry.slices - 1);
    clearTimeout(this.pendingReport);
    const position = { token: this.scan.request, slice: this.scan.slice };
    this.pendingReport = setTimeout(() => this.report(position), REPORT_DELAY_MS);
    this.redraw();
  }

  goToNextFlag() {
    const { flagged } = this.data;
    if (flagged.length) this.goTo(flagged.find((slice) => slice > this.scan.slice) ?? flagged[0]);
  }

  redraw = () => {
    this.frame ??= requestAnimationFrame(() => this.draw());
  };

  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    const image = this.windowedSlice();
    this.editor?.prepare();
    this.panels.forEach((panel) => panel.draw(image));
    this.editor?.draw(this.panels[0]);
    this.controls.refresh();
    this.root.ariaBusy = !image;
  }

  windowedSlice() {
    const greys = this.scan.slices[this.scan.slice];
    if (!greys) return null;
    if (this.drawn?.greys === greys && this.drawn.window === this.window) return this.image;
    const { width, level } = this.window;
    const shades = Uint32Array.from({ length: 256 }, (_, grey) => {
      const shade = Math.round(255 * clamp((grey - level) / width + 0.5, 0, 1));
      return 0xff000000 + shade * 0x010101;
    });
    const { rows, columns } = this.scan.size;
    if (this.pixels?.width !== columns || this.pixels.height !== rows) {
      this.pixels = new ImageData(columns, rows);
      Object.assign(this.image, { width: columns, height: rows });
    }
    const colours = new Uint32Array(this.pixels.data.buffer);
    for (let i = 0; i < greys.length; i++) colours[i] = shades[greys[i]];
    this.image.getContext("2d").putImageData(this.pixels, 0, 0);
    this.drawn = { greys, window: this.window };
    return this.image;
  }
}
