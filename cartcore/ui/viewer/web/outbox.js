// Edits on their way to the server. Each is sent again and again until the server says that it is
// saved, from whichever page is open, and waits in the tab's storage through a reload.
import { introduce } from "./visitor.js";

const STORAGE_KEY = "cartcore-outbox";
const RESEND_MS = 5000;

const outbox = JSON.parse(sessionStorage.getItem(STORAGE_KEY)) ?? { lastNumber: 0, edits: [] };
let line = null; // {work, serial, isFailing, element, send}, from the page that is open

export const outboxWatchers = new Set();
export const unsavedEdits = (work) => outbox.edits.filter((edit) => edit.work === work);
export const isSavingFailing = () => line?.isFailing;

/** Returns the edit's number, by which the server confirms it. */
export function post(edit) {
  outbox.edits.push({ ...edit, number: ++outbox.lastNumber });
  sendUnsaved();
  remember();
  return outbox.lastNumber;
}

function sendUnsaved() {
  const edits = unsavedEdits(line?.work);
  if (edits.length) line.send({ edits, serial: line.serial, time: Date.now() });
}

function remember() {
  outboxWatchers.forEach((watcher) => watcher());
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(outbox));
}

/** On every page. mailbox.py is the other end. */
export function mailbox({ data, setStateValue, parentElement }) {
  introduce(data, (hello) => setStateValue("hello", hello));
  const isNewLine = line?.element !== parentElement || line.serial !== data.serial;
  line = { ...data, element: parentElement, send: (sent) => setStateValue("outbox", sent) };
  outbox.edits = outbox.edits.filter((edit) => edit.work !== data.work || edit.number > data.saved);
  remember();
  if (isNewLine) sendUnsaved();
  const hasStranded = outbox.edits.some((edit) => edit.work !== data.work);
  if (!data.asksWhichTab && hasStranded !== data.hasStranded)
    setStateValue("stranded", { hasStranded, time: Date.now() });
}

setInterval(sendUnsaved, RESEND_MS);

window.addEventListener("beforeunload", (event) => {
  if (outbox.edits.length) event.preventDefault();
});
