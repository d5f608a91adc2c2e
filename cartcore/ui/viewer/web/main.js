// The entry point of all three components. Sharing one module lets them share the scans and edits.
import { recallLayer } from "./layer.js";
import { mailbox } from "./outbox.js";
import { courier } from "./scans.js";
import { Viewer } from "./viewer.js";

function viewer({ data, parentElement, setStateValue }) {
  const shown = (parentElement.viewer ??= new Viewer(parentElement));
  const layers = data.layers.map(recallLayer);
  if (layers.includes(undefined)) {
    shown.root.ariaBusy = true;
    setStateValue("missing", Date.now());
  } else shown.update({ ...data, layers }, (position) => setStateValue("position", position));
  // Streamlit also calls a clean-up that a later update overtook, so look before closing.
  return () => setTimeout(() => shown.root.isConnected || shown.close());
}

export default function (component) {
  return { courier, mailbox, viewer }[component.name.replace("cartcore_", "")](component);
}
