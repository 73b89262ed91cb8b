// A session's pages lie under a secret path, its root. This script keeps the root in the origin's storage, which
// other ports cannot read. So a plain address finds the session, and no address that a person copies holds the root.
// A tab keeps the session that it has, and a new tab takes the latest. It runs before the page is drawn.

const plainRoot = "/console/";
const root = location.pathname.match(/^\/console\/s\/[^/]+\//)?.[0];
const signedIn = document.querySelector("base").getAttribute("href") === root;
const resumes = "resumes" in document.currentScript.dataset;

const pageOf = (url) => url.pathname.replace(/^\/console\/(s\/[^/]+\/)?/, "") + url.search + url.hash;
const inSession = (url) => root + pageOf(url);

// Another port can plant a session's cookie and lead here, so a root is kept only if the person asked to sign in.
const unknown = root !== sessionStorage.root && root !== localStorage.root;
if (signedIn && unknown && Date.now() < localStorage.signingInUntil) {
  localStorage.root = sessionStorage.root = root;
  delete localStorage.signingInUntil;
}
if (resumes && root === sessionStorage.root) delete sessionStorage.root; // This tab's session has ended.
const own = sessionStorage.root ?? localStorage.root;

if (root ? root !== own : own && resumes) {
  document.documentElement.hidden = true;
  if (history.state) sessionStorage.scrolled = history.state;
  location.replace((own ?? plainRoot) + pageOf(location));
} else if (root) {
  if (signedIn) sessionStorage.root = root;
  history.replaceState(null, "", plainRoot + pageOf(location));
  document.querySelector("base").href = plainRoot;
  // A reload comes by way of the plain address, which loses the browser's own memory of the place.
  const scrolled = Number(sessionStorage.scrolled);
  delete sessionStorage.scrolled;
  if (scrolled) addEventListener("DOMContentLoaded", () => scrollTo(0, scrolled));
  addEventListener("scrollend", () => history.replaceState(scrollY, ""));
}

addEventListener("click", (event) => {
  if (event.target.closest("#sign-in, #oidc, [data-signs-in]")) localStorage.signingInUntil = Date.now() + 10 * 60_000;
  if (event.target.closest("#sign-in")) history.replaceState(null, "", plainRoot); // Back must not lead to the spent link.
  const href = event.target.closest("a:not(.skip)")?.getAttribute("href");
  if (!signedIn || !href || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  const url = new URL(href, document.baseURI);
  if (url.hash && url.pathname + url.search === location.pathname + location.search) return;
  event.preventDefault(); // The plain address would work too, with one more round trip.
  location.assign(inSession(url));
});
