// What the pointer and the keyboard do to the view. The editor, if there is one, is asked first.
import { OVERLAYS } from "./controls.js";

const WHEEL_PIXELS_PER_SLICE = 40;
const [LEFT_BUTTON, RIGHT_BUTTON] = [0, 2];

export function listenToPointer(viewer, panel) {
  const { canvas } = panel;
  let drag = null; // {move(event), end()}
  let wheeled = 0;

  const pan = (start) => {
    const held = panel.pointOf(start);
    const move = (event) => {
      const [[row, column], { field }] = [panel.pointOf(event), viewer];
      viewer.setField({
        ...field,
        row: field.row + held[0] - row,
        column: field.column + held[1] - column,
      });
    };
    return { move };
  };
  const adjustWindow = (start) => {
    const { width, level } = viewer.window;
    const move = ({ clientX, clientY }) =>
      viewer.setWindow({
        width: width + clientX - start.clientX,
        level: level + (clientY - start.clientY) / 2,
      });
    return { move };
  };
  const endDrag = () => {
    drag?.end?.();
    drag = null;
  };

  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => {
    event.preventDefault();
    endDrag();
    viewer.root.focus({ preventScroll: true });
    canvas.setPointerCapture(event.pointerId);
    if (event.button === RIGHT_BUTTON) drag = adjustWindow(event);
    else if (event.button !== LEFT_BUTTON || viewer.spaceIsDown) drag = pan(event);
    else drag = viewer.editor?.press(event, panel) ?? pan(event);
  };
  canvas.onpointermove = (event) => {
    // The browser merges the moves of a fast stroke into one event a frame.
    const moves = event.getCoalescedEvents?.() ?? [];
    for (const move of moves.length ? moves : [event]) drag?.move?.(move);
    viewer.editor?.hover(panel.pointOf(event));
  };
  canvas.onpointerleave = () => viewer.editor?.hover(null);
  canvas.onpointerup = canvas.onpointercancel = endDrag;
  canvas.ondblclick = () => viewer.editor?.tool.finish?.();

  const onWheel = (event) => {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) {
      viewer.zoom(Math.exp(-event.deltaY / 400), panel.pointOf(event));
    } else if (!drag) {
      wheeled +=
        event.deltaMode === event.DOM_DELTA_PIXEL
          ? event.deltaY
          : event.deltaY * WHEEL_PIXELS_PER_SLICE;
      if (Math.abs(wheeled) < WHEEL_PIXELS_PER_SLICE) return;
      viewer.step(Math.sign(wheeled));
      wheeled = 0;
    }
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

export function listenToKeys(viewer, signal) {
  const actions = {
    arrowdown: () => viewer.step(1),
    arrowright: () => viewer.step(1),
    arrowup: () => viewer.step(-1),
    arrowleft: () => viewer.step(-1),
    pagedown: () => viewer.step(5),
    pageup: () => viewer.step(-5),
    "+": () => viewer.zoom(1.3),
    "=": () => viewer.zoom(1.3),
    "-": () => viewer.zoom(1 / 1.3),
    0: () => viewer.resetView(),
    o: () => viewer.setOverlay(OVERLAYS[(OVERLAYS.indexOf(viewer.overlay) + 1) % OVERLAYS.length]),
    n: () => viewer.goToNextFlag(),
    " ": () => (viewer.spaceIsDown = true),
  };

  function onKeyDown(event) {
    const target = event.composedPath()[0];
    const hasFocus = viewer.root.contains(target);
    const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key?.toLowerCase();
    // Other controls keep their own keys. A list that was chosen from and has shut needs no letters.
    const isShutList = target.matches("[role=combobox]:not([aria-expanded=true])");
    const isPointedAt = viewer.root.matches(":hover");
    const isOurs = isShutList
      ? isPointedAt || (viewer.editor && key.length === 1 && key !== " ")
      : isPointedAt && !target.matches("input, textarea, [role=slider]");
    if (!hasFocus && !isOurs) return;
    if (hasFocus && target.matches("input") && key.startsWith("arrow")) return;
    if (hasFocus && target.matches("button:focus-visible") && [" ", "enter"].includes(key)) return;
    const action = viewer.editor?.actionFor(key, event.shiftKey) ?? actions[key];
    if (!action || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }

  window.addEventListener("keydown", onKeyDown, { capture: true, signal });
  window.addEventListener("keyup", (event) => event.key === " " && (viewer.spaceIsDown = false), {
    signal,
  });
}
