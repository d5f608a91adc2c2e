// One canvas of the viewer: the slice, its outlines and its readout.
import { element, swatch } from "./dom.js";
import { AGREED, DISPUTED, Disagreement } from "./layer.js";

export const REFERENCE_COLOUR = "#FFFFFF";
export const VERDICTS = [
  { label: AGREED, name: "Agreed", colour: "#FFFFFF", opacity: 0.3 },
  { label: DISPUTED, name: "Disputed", colour: "#F0E442", opacity: 0.95 },
];

export class Panel {
  constructor(viewer) {
    this.viewer = viewer;
    this.canvas = element("canvas");
    this.context = this.canvas.getContext("2d", { alpha: false });
    this.title = element("figcaption");
    this.readout = element("div", { className: "readout" });
    const letters = [..."SIAP"].map((letter) =>
      element("b", { className: `letter ${letter}` }, letter),
    );
    this.root = element("figure", {}, this.canvas, this.title, this.readout, ...letters);
  }

  show({ title, colour, layer, against }) {
    Object.assign(this, { layer, against });
    this.title.replaceChildren(...(colour ? [swatch(colour, "dot")] : []), title);
    this.title.hidden = !title;
    this.canvas.ariaLabel = title || "MR image";
  }

  resize() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
  }

  /** CSS pixels to the millimetre. */
  get scale() {
    const { widthMm, heightMm } = this.viewer.field;
    return Math.min(this.width / widthMm, this.height / heightMm);
  }

  /** A function from [row, column] to [x, y] on this canvas. */
  projection() {
    const { field, geometry } = this.viewer;
    const [perRow, perColumn] = [geometry.rowMm * this.scale, geometry.columnMm * this.scale];
    return ([row, column]) => [
      this.width / 2 + (column - field.column) * perColumn,
      this.height / 2 + (row - field.row) * perRow,
    ];
  }

  pointOf(event) {
    const { field, geometry } = this.viewer;
    const box = this.canvas.getBoundingClientRect();
    return [
      field.row + (event.clientY - box.top - this.height / 2) / this.scale / geometry.rowMm,
      field.column + (event.clientX - box.left - this.width / 2) / this.scale / geometry.columnMm,
    ];
  }

  path(lines, closed = true) {
    const [path, project] = [new Path2D(), this.projection()];
    for (const points of lines) {
      points.forEach((point, i) =>
        i ? path.lineTo(...project(point)) : path.moveTo(...project(point)),
      );
      if (closed) path.closePath();
    }
    return path;
  }

  stroke(path, colour, width, dashes = []) {
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
    this.context.setLineDash(dashes);
    this.context.stroke(path);
  }

  fill(path, colour, opacity = 1) {
    Object.assign(this.context, { fillStyle: colour, globalAlpha: opacity });
    this.context.fill(path);
    this.context.globalAlpha = 1;
  }

  /** Round markers of a fixed size on the screen. */
  dots(points, radius, inside, rim) {
    const [path, project] = [new Path2D(), this.projection()];
    for (const [x, y] of points.map(project)) {
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
    this.fill(path, inside);
    this.stroke(path, rim, 1.5);
  }

  draw(image) {
    const { context, viewer } = this;
    if (!this.width) return;
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.fillStyle = "#000";
    context.fillRect(0, 0, this.width + 1, this.height + 1);
    if (image) {
      const project = this.projection();
      const { binning } = viewer.scan.size;
      const [left, top] = project([-0.5, -0.5]);
      const [right, bottom] = project([image.height * binning - 0.5, image.width * binning - 0.5]);
      context.drawImage(image, left, top, right - left, bottom - top);
    }
    if (viewer.overlay !== "Off") this.drawLayers(viewer.scan.slice);
    this.drawScaleBar();
    this.readout.replaceChildren(
      ...(image ? this.areas(viewer.scan.slice) : ["Loading this slice…"]),
    );
  }

  drawLayers(slice) {
    const { viewer, layer, against } = this;
    const pathOf = (outlines, keep) =>
      this.path(outlines.filter(({ label }) => keep(label)).map(({ smooth }) => smooth));
    if (layer instanceof Disagreement) {
      for (const { label, colour, opacity } of VERDICTS) {
        const edges = layer.outlines(slice).filter((outline) => outline.label === label);
        this.fill(this.path(edges.map(({ points }) => points)), colour, opacity);
      }
      return;
    }
    if (layer && viewer.isShown("bones")) {
      this.stroke(
        pathOf(layer.outlines(slice, "bone"), () => true),
        viewer.data.boneColour,
        1,
      );
    }
    for (const { label, colour } of layer ? viewer.data.tissues : []) {
      if (!viewer.isShown(label)) continue;
      const path = pathOf(layer.outlines(slice), (found) => found === label);
      if (viewer.overlay === "Fill") this.fill(path, colour, 0.45);
      else this.stroke(path, "#00000080", 3); // a dark rim keeps the colour clear on bright cartilage
      const dashes = layer.filledOn(slice).includes(label) ? [7, 4] : [];
      this.stroke(path, colour, viewer.overlay === "Fill" ? 1 : 1.75, dashes);
    }
    if (against && viewer.isShown("reference")) {
      const path = pathOf(against.outlines(slice), (label) => viewer.isShown(label));
      this.stroke(path, REFERENCE_COLOUR, 1, [3, 3]);
    }
  }

  drawScaleBar() {
    const lengthMm = [50, 20, 10, 5, 2].find((mm) => mm * this.scale < this.width / 5) ?? 1;
    const right = this.width - 12;
    Object.assign(this.context, {
      fillStyle: "#C9D6E2",
      font: "11px sans-serif",
      textAlign: "right",
    });
    this.context.fillRect(right - lengthMm * this.scale, 26, lengthMm * this.scale, 2);
    this.context.fillText(`${lengthMm} mm`, right, 20);
  }

  areas(slice) {
    const { layer } = this;
    if (!layer) return [];
    if (!layer.isLabelled(slice)) return ["This slice is not labelled"];
    const entry = ({ name, colour }, text) => element("span", { title: name }, swatch(colour), text);
    const area = (kind) => entry(kind, layer.areaMm2(slice, kind.label).toFixed(0));
    if (layer instanceof Disagreement) return [...VERDICTS.map(area), "mm²"];
    const areas = this.viewer.data.tissues
      .filter(({ label }) => layer.described.labels.includes(label))
      .map((kind) => (layer.speaksFor(slice, kind.label) ? area(kind) : entry(kind, "untraced")));
    return [...areas, layer.filledOn(slice).length ? "mm², filled in" : "mm²"];
  }
}
