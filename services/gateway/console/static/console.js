// Every page works without this script. It counts seconds down, keeps a page's live part current, and ignores an
// answer that comes too soon.

const live = document.getElementById("live");
const pulse = document.getElementById("pulse");
const title = document.title;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// The server's clock decides when an approval lapses, and this device's may be wrong.
const clockError = Date.now() - Date.parse(document.body.dataset.now);

function tick() {
  for (const time of document.querySelectorAll("time[data-until]")) {
    const left = Math.max(0, Math.floor((Date.parse(time.dataset.until) + clockError - Date.now()) / 1000));
    const [hours, minutes, seconds] = [Math.floor(left / 3600), Math.floor(left / 60) % 60, left % 60];
    time.textContent = hours ? `${hours}h ${minutes}m` : `${minutes}m ${String(seconds).padStart(2, "0")}s`;
  }
  const waiting = Number(document.querySelector("[data-count]")?.dataset.count);
  document.title = waiting ? `(${waiting}) ${title}` : title;
}

function replace(html) {
  const focused = live.contains(document.activeElement) && document.activeElement.getAttribute("href");
  live.innerHTML = html; // The server drew it, and the page's policy would run no script in it.
  [...live.querySelectorAll("a")].find((a) => a.getAttribute("href") === focused)?.focus({ preventScroll: true });
  tick();
}

let paused = false;
let request;

function show(state) {
  if (!pulse) return;
  pulse.hidden = false;
  pulse.textContent = pulse.dataset.state = paused ? "Paused" : state;
}

async function follow() {
  for (; ; await sleep(500)) {
    const selecting = !getSelection().isCollapsed && live.contains(getSelection().anchorNode);
    if (paused || selecting) continue;
    // A browser has few connections to one host, so a hidden tab asks now and then instead of holding one.
    const headers = { "Writ-Version": document.hidden ? "none" : live.dataset.version };
    request = new AbortController();
    try {
      // Through the cache, this request would make every other for the same address wait until it ends.
      const response = await fetch(inSession(location), { headers, cache: "no-store", signal: request.signal });
      if ([401, 403, 404].includes(response.status)) return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const version = response.headers.get("Writ-Version");
      if (response.status === 200 && version !== live.dataset.version) {
        replace(await response.text());
        live.dataset.version = version;
      }
      show("Live");
      if (document.getElementById("outcome")) return;
    } catch (error) {
      if (error.name === "AbortError") continue;
      show("Reconnecting");
      await sleep(2000);
    }
    for (let seconds = 0; document.hidden && seconds < 15; seconds++) await sleep(1000);
  }
}

// Another page can bring an approval under the pointer between the two clicks of a double click.
let settling;
function settle() {
  document.body.dataset.settling = "";
  clearTimeout(settling);
  settling = setTimeout(() => delete document.body.dataset.settling, 500);
}

const tooSoon = document.getElementById("too-soon");
if (tooSoon) {
  for (const appears of ["focus", "visibilitychange", "pageshow"]) addEventListener(appears, settle);
  settle();
  live.addEventListener("submit", (event) => {
    tooSoon.hidden = !("settling" in document.body.dataset);
    if (!tooSoon.hidden) event.preventDefault();
  });
}

tick();
setInterval(tick, 1000);
if (live?.dataset.version) {
  document.addEventListener("visibilitychange", () => request?.abort());
  pulse?.addEventListener("click", () => {
    paused = !paused;
    request?.abort();
    show("Live");
  });
  show("Live");
  follow();
}
