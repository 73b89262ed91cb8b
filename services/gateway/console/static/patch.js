// patch makes an element's children like those of a newer copy, and leaves alone the nodes that are the same.
// So an update keeps the focus, the selection, open sections and whatever is being typed.
export function patch(element, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  const byID = new Map();
  for (const child of [...element.children].filter((child) => child.id)) {
    if (wanted.has(child.id)) byID.set(child.id, child);
    else child.remove();
  }
  let next = element.firstChild;
  for (const node of [...fresh.childNodes]) {
    const old = node.id ? byID.get(node.id) : !next?.id && next?.nodeName === node.nodeName ? next : undefined;
    if (!old) {
      element.insertBefore(node, next);
      continue;
    }
    // Moving a node would lose the focus, so what stands before it goes instead.
    while (next && next !== old && !next.id) next = drop(next);
    if (next === old) next = old.nextSibling;
    else element.insertBefore(old, next);
    patchNode(old, node);
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function patchNode(old, node) {
  if (old.isEqualNode(node)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = node.nodeValue);
  if ("scripted" in old.dataset) return;
  if (old.nodeName !== node.nodeName) return old.replaceWith(node);
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patch(old, node);
}
