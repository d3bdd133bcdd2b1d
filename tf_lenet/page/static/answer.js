// The answer, and the probabilities of the mark that is open.

import { byId, element, percent, setText } from "./dom.js";

export function showAnswer(seen) {
  const { text = "", bars = [] } = seen ?? {};
  const best = Math.max(...bars.map((bar) => bar.probability));
  setText(byId("text"), text);
  byId("text").className = text.length > 6 ? "long" : "";
  setText(byId("verdict"), text ? verdict(seen) : "");
  const oneLine = text.replaceAll("\n", " / ");
  const chance = seen?.marks?.length > 1 ? "" : ` (${percent(best)})`;
  setText(byId("echo"), text && `Its answer to the input: ${oneLine}${chance}`);
  byId("bars").className = bars.some(({ name }) => name.length > 3) ? "long" : "";
  byId("bars").replaceChildren(
    ...bars.map(({ name, probability }) => {
      const bar = element("i");
      bar.style.width = percent(text ? probability : 0);
      return element(
        "li",
        { className: text && probability === best ? "best" : "" },
        element("span", { title: name }, name),
        element("b", {}, bar),
        element("span", {}, text ? percent(probability, 0) : ""),
      );
    }),
  );
}

function verdict({ text, label, sure, note, turned, marks }) {
  if (label !== undefined) return text === label ? "Right." : `Wrong: the label is ${label}.`;
  return [
    note ?? (sure ? "Sure." : "Not sure."),
    turned ? `Turned by ${turned}°.` : "",
    marks.filter((mark) => mark.opens).length > 1 ? "Choose a box to look inside." : "",
  ].join(" ");
}
