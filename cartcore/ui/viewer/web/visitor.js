// Telling the server what only the browser knows: which tab this is, and whose.

const VISIT_KEY = "cartcore-visit";
const COOKIE_SECONDS = 400 * 24 * 3600; // the longest that browsers allow

let introduced = null;

export function introduce({ visit, asksWhichTab, cookie, isOwner }, say) {
  // Tabs that open at once are each offered a key. The first that is kept serves them all.
  const kept = document.cookie.match(`(?:^|; )${cookie.name}=([0-9a-f]{64})(?:;|$)`)?.[1];
  const key = isOwner ? cookie.value : (kept ?? cookie.value);
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `${cookie.name}=${key}; Max-Age=${COOKIE_SECONDS}; Path=/; SameSite=Strict${secure}`;

  if (asksWhichTab || (key !== cookie.value && introduced !== key)) {
    introduced = key;
    say({ visit, previous: sessionStorage.getItem(VISIT_KEY), key, time: Date.now() });
  }
  if (!asksWhichTab) sessionStorage.setItem(VISIT_KEY, visit);
}
