// Making elements. Text only ever goes in as text nodes, so no name can become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves equal text alone, so that a selection in it survives and it is not announced again. */
export function setText(target, text) {
  if (target.textContent !== (text ?? "")) target.textContent = text ?? "";
}

/** Lays `target` over a part of its parent, given in shares of the parent's sides. */
export function placed(target, [left, top, right, bottom]) {
  const inside = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;
  target.style.inset = [top, 1 - right, 1 - bottom, left].map(inside).join(" ");
  return target;
}

export const count = (number) => number.toLocaleString("en");
export const percent = (share, places = 1) => `${(100 * share).toFixed(places)}%`;
export const gap = (size) => (size ? size.toExponential(0) : "0");
