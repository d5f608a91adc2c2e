// The bars above and below the panels: overlay, window, zoom, legend, slice and shortcuts.
import { button, element, group, slider, swatch } from "./dom.js";
import { Disagreement } from "./layer.js";
import { REFERENCE_COLOUR, VERDICTS } from "./panel.js";

export const OVERLAYS = ["Outline", "Fill", "Off"];

const VIEW_SHORTCUTS = [
  ["Wheel, ↑ ↓", "slice"],
  ["Ctrl + wheel, + −", "zoom"],
  ["Drag", "pan"],
  ["Right drag", "window and level"],
  ["0", "reset view"],
  ["O", "overlay"],
  ["N", "next flagged slice"],
];

export class Controls {
  constructor(viewer) {
    this.viewer = viewer;
    this.overlays = OVERLAYS.map((name) =>
      button(name, "Overlay (O)", () => viewer.setOverlay(name)),
    );
    this.window = slider("Window", 8, 400, 1, (width) => viewer.setWindow({ width }));
    this.level = slider("Level", 0, 255, 1, (level) => viewer.setWindow({ level }));
    this.legend = element("span", { className: "legend" });
    this.top = element(
      "div",
      { className: "bar" },
      group(...this.overlays),
      group(
        button("−", "Zoom out (−)", () => viewer.zoom(1 / 1.3)),
        button("+", "Zoom in (+)", () => viewer.zoom(1.3)),
        button("Whole", "Show the whole image", () => viewer.setField(viewer.wholeField)),
        button("Reset", "Reset zoom, window and level (0)", () => viewer.resetView()),
      ),
      element("label", {}, "Window", this.window),
      element("label", {}, "Level", this.level),
      this.legend,
    );
    this.slice = slider("Slice", 1, 1, 1, (number) => viewer.goTo(number - 1));
    this.profile = element("div", { className: "profile" });
    this.position = element("output");
    this.nextFlag = button("⚑ Next flagged", "Next flagged slice (N)", () => viewer.goToNextFlag());
    const track = element("div", { className: "track" }, this.profile, this.slice);
    this.bottom = element("div", { className: "bar" }, this.position, track, this.nextFlag);
    this.shortcuts = element("div", { className: "shortcuts" });
  }

  /** After new data from the server. */
  rebuild() {
    const { viewer } = this;
    const { data, panels, editor } = viewer;
    const toggle = (kind, name, colour, shape) => {
      const made = button(name, `Show or hide: ${name.toLowerCase()}`, () => viewer.toggle(kind));
      made.prepend(swatch(colour, shape));
      return Object.assign(made, { kind });
    };
    const layers = panels.map(({ layer }) => layer).filter(Boolean);
    this.toggles = layers.length
      ? data.tissues.map((one) => toggle(one.label, one.name, one.colour))
      : [];
    if (layers.some(({ described }) => described?.hasBones)) {
      this.toggles.push(toggle("bones", "Bones", data.boneColour));
    }
    if (panels.some(({ against }) => against)) {
      this.toggles.push(toggle("reference", data.againstName, REFERENCE_COLOUR, "dashed"));
    }
    const verdicts = layers.some((layer) => layer instanceof Disagreement) ? VERDICTS : [];
    const keys = verdicts.map(({ name, colour }) => element("span", {}, swatch(colour), name));
    this.legend.replaceChildren(...this.toggles, ...keys);
    this.overlays[0].parentElement.hidden = !layers.length;
    this.nextFlag.hidden = !data.flagged.length;
    this.slice.max = viewer.geometry.slices;
    const isIdle = { Drag: editor, O: !layers.length, N: !data.flagged.length };
    const shortcuts = [...(editor?.shortcuts() ?? []), ...VIEW_SHORTCUTS]
      .filter(([keys]) => !isIdle[keys])
      .map(([keys, action]) => element("span", {}, element("kbd", {}, keys), action));
    this.shortcuts.replaceChildren(...shortcuts);
    this.drawProfile();
  }

  /** A bar for each slice, as tall as its cartilage is large, marked by what was done there. */
  drawProfile() {
    const { data, geometry, panels, editor } = this.viewer;
    const layer = panels.map((panel) => panel.layer).find((found) => found?.described);
    const areas = Array.from({ length: geometry.slices }, (_, slice) =>
      data.cartilages.reduce((sum, label) => sum + (layer?.areaMm2(slice, label) ?? 0), 0),
    );
    const largest = Math.max(...areas, 1);
    const bars = areas.map((area, slice) => {
      const bar = element("i");
      bar.classList.toggle("flagged", data.flagged.includes(slice));
      bar.classList.toggle("guided", editor?.isGuided(slice) ?? false);
      bar.classList.toggle("edited", editor?.isEdited(slice) ?? false);
      bar.classList.toggle("filled", Boolean(layer?.filledOn(slice).length));
      bar.style.height = `${10 + (90 * area) / largest}%`;
      return bar;
    });
    this.profile.replaceChildren(...bars);
    this.slice.style.setProperty("--slices", geometry.slices);
  }

  /** On each frame. */
  refresh() {
    const { viewer } = this;
    const { slice } = viewer.scan;
    this.overlays.forEach((one) => (one.ariaPressed = one.textContent === viewer.overlay));
    this.toggles.forEach((one) => (one.ariaPressed = viewer.isShown(one.kind)));
    this.window.value = viewer.window.width;
    this.level.value = viewer.window.level;
    this.slice.value = slice + 1;
    this.position.textContent = `Slice ${slice + 1} of ${viewer.geometry.slices}`;
    this.position.classList.toggle("flagged", viewer.data.flagged.includes(slice));
  }
}
