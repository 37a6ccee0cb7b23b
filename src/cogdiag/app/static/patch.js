// Make an element like a newly drawn one, in place, so that focus and scrolling stay.

export function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.matches("iframe")) return; // its id names what it shows
  // Inserting an option can change which of its siblings is selected, so read this first.
  const { value, checked } = fresh;
  const isBeingTyped = old === document.activeElement && "typing" in old.dataset;
  patchAttributes(old, fresh);
  patchChildren(old, fresh);
  if (isBeingTyped) old.dataset.typing = "";
  else if (old.matches("[type=checkbox], [type=radio]")) old.checked = checked;
  else if (old.matches("select, [type=text], [type=search]") && old.value !== value) old.value = value;
}

function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name); // the user opened it
  }
  for (const name of fresh.getAttributeNames()) {
    const value = fresh.getAttribute(name);
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

function patchChildren(parent, fresh) {
  const kind = (node) => `${node.nodeName} ${node.getAttribute?.("id")} ${node.getAttribute?.("type")}`;
  let next = parent.firstChild;
  for (const child of [...fresh.childNodes]) {
    let match = next;
    // An element may come later. Text matches only in its place, or it would push elements out.
    while (match && child.nodeType === Node.ELEMENT_NODE && kind(match) !== kind(child)) {
      match = match.nextSibling;
    }
    if (!match || kind(match) !== kind(child)) {
      parent.insertBefore(child, next);
      continue;
    }
    while (next !== match) next = removed(next);
    next = match.nextSibling;
    patch(match, child);
  }
  while (next) next = removed(next);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
