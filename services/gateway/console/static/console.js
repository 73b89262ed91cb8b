// Every page works without this script. It counts seconds down, keeps a page current, and ignores an answer that
// comes too soon or twice.

import { patch } from "./patch.js";

const main = document.getElementById("main");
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
  const waiting = document.querySelector("[data-count]")?.dataset.count;
  document.title = waiting ? `(${waiting}) ${title}` : title;
}

// Another page can bring an approval under the pointer between the two clicks of a double click.
let settling;
function settle() {
  document.body.dataset.settling = "";
  clearTimeout(settling);
  settling = setTimeout(() => delete document.body.dataset.settling, 500);
}

const findings = () => document.getElementById("findings")?.textContent;

function update(html) {
  const before = findings();
  const fresh = document.createElement("template");
  fresh.innerHTML = html; // The server drew it, and the page's policy would run no script in it.
  patch(main, fresh.content);
  if (findings() !== before) settle();
  tick();
}

let paused = false;
let request;

function show(state) {
  pulse.hidden = state === "Ended";
  pulse.textContent = pulse.dataset.state = paused ? "Paused" : state;
  document.getElementById("stale").hidden = pulse.dataset.state !== "Offline" || !!document.getElementById("failure");
}

// The server answers within 20 seconds, so a longer silence means that the connection is lost.
const patience = 30_000;

async function follow() {
  for (; main.dataset.version; await sleep(500)) {
    if (paused) continue;
    // A browser has few connections to one host, so a hidden tab asks now and then instead of holding one.
    const waits = !document.hidden && pulse.dataset.state !== "Offline";
    const headers = { "Writ-Version": waits ? main.dataset.version : "none" };
    request = new AbortController();
    try {
      // Through the cache, this request would make every other for the same address wait until it ends.
      const signal = AbortSignal.any([request.signal, AbortSignal.timeout(patience)]);
      const response = await fetch(inSession(location), { headers, cache: "no-store", signal });
      const recovered = response.ok && document.getElementById("failure");
      if (recovered || [401, 403, 404].includes(response.status)) return location.reload();
      if (!response.ok) throw new Error(response.statusText);
      const version = response.headers.get("Writ-Version") ?? "";
      if (response.status === 200 && version !== main.dataset.version) {
        update(await response.text());
        main.dataset.version = version;
      }
      show(main.dataset.version ? "Live" : "Ended");
    } catch (error) {
      if (error.name === "AbortError") continue;
      show("Offline");
      await sleep(2000);
    }
    for (let seconds = 0; document.hidden && seconds < 15; seconds++) await sleep(1000);
  }
}

if (document.getElementById("answer")) {
  for (const appears of ["focus", "visibilitychange", "pageshow"]) addEventListener(appears, settle);
  settle();
}

// The second submission of a double click would cancel the first one's answer.
let sentAt = -Infinity;
addEventListener("pageshow", () => (sentAt = -Infinity));
addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  const early = !!event.target.closest("#answer") && "settling" in document.body.dataset;
  document.getElementById("too-soon")?.toggleAttribute("hidden", !early);
  if (early || performance.now() - sentAt < 2000) return event.preventDefault();
  sentAt = performance.now();
});

tick();
setInterval(tick, 1000);
if (main.dataset.version) {
  document.addEventListener("visibilitychange", () => request?.abort());
  pulse.addEventListener("click", () => {
    paused = !paused;
    request?.abort();
    show("Live");
  });
  show(document.getElementById("failure") ? "Offline" : "Live");
  follow();
}
