// A session's pages lie under a secret path, its root. This script keeps the root in the origin's storage, which
// other ports cannot read. So a plain address finds the session, and no address that a person copies holds the root.
// It runs before the page is drawn.

const plainRoot = "/console/";
const root = location.pathname.match(/^\/console\/s\/[^/]+\//)?.[0];
const signedIn = document.querySelector("base").getAttribute("href") === root;

const pageOf = (url) => url.pathname.replace(/^\/console\/(s\/[^/]+\/)?/, "") + url.search + url.hash;
const inSession = (url) => root + pageOf(url);

// Another port can plant a session's cookie and lead here, so a root is kept only if the person asked to sign in.
if (signedIn && root !== localStorage.root && Date.now() < localStorage.signingInUntil) {
  localStorage.root = root;
  delete localStorage.signingInUntil;
}

if (root ? root !== localStorage.root : localStorage.root && "resumes" in document.currentScript.dataset) {
  document.documentElement.hidden = true;
  if (history.state) sessionStorage.scrolled = history.state;
  location.replace((localStorage.root ?? plainRoot) + pageOf(location));
} else if (root) {
  history.replaceState(null, "", plainRoot + pageOf(location));
  document.querySelector("base").href = plainRoot;
  // A reload comes by way of the plain address, which loses the browser's own memory of the place.
  const scrolled = Number(sessionStorage.scrolled);
  delete sessionStorage.scrolled;
  if (scrolled) addEventListener("DOMContentLoaded", () => scrollTo(0, scrolled));
  addEventListener("scrollend", () => history.replaceState(scrollY, ""));
}

addEventListener("click", (event) => {
  if (event.target.closest("#sign-in, #oidc")) localStorage.signingInUntil = Date.now() + 10 * 60_000;
  const href = event.target.closest("a:not(.skip)")?.getAttribute("href");
  if (signedIn && href && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault(); // The plain address would work too, with one more round trip.
    location.assign(inSession(new URL(href, document.baseURI)));
  }
});
