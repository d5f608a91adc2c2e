// A slice's labels as runs: pairs of (first pixel, length * 8 + label). encoding.py is the other end.

export function runsFromText(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i); // `from` is far slower
  return new Uint32Array(bytes.buffer);
}

export function runsToText(runs) {
  return btoa(
    Array.from(new Uint8Array(runs.buffer), (byte) => String.fromCharCode(byte)).join(""),
  );
}

export function forEachRun(runs, visit) {
  for (let i = 0; i < runs.length; i += 2) visit(runs[i], runs[i + 1] >>> 3, runs[i + 1] & 7);
}

export function paintRuns(mask, runs) {
  forEachRun(runs, (start, length, label) => mask.fill(label, start, start + length));
  return mask;
}

/** The runs that turn `before` into `after`. Without `before`, those of `after` itself. */
export function runsOfChange(after, before = new Uint8Array(after.length)) {
  const runs = [];
  for (let pixel = 0; pixel < after.length;) {
    const start = pixel++;
    const label = after[start];
    if (label === before[start]) continue;
    while (after[pixel] === label && before[pixel] !== label) pixel++;
    runs.push(start, (pixel - start) * 8 + label);
  }
  return Uint32Array.from(runs);
}

export function countPixels(runs, wanted) {
  let count = 0;
  forEachRun(runs, (_, length, label) => (count += label === wanted ? length : 0));
  return count;
}
