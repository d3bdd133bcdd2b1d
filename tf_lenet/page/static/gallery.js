// Test images and the model's worst mistakes, to pick from.

import { byId, count, element, setText } from "./dom.js";
import { ask } from "./server.js";
import { painted } from "./sheets.js";

export class Gallery {
  #tabs = [...byId("gallery").querySelectorAll("[data-kind]")];
  #kind = "tests";
  #model;
  #next = 0;
  #asking = new AbortController();

  constructor(onPick) {
    this.onPick = onPick;
    for (const tab of this.#tabs) {
      tab.addEventListener("click", async () => {
        this.#kind = tab.dataset.kind;
        const [first] = await this.#fill(0);
        if (first) onPick(first.row);
      });
    }
    byId("more").addEventListener("click", () => this.#fill(this.#next));
  }

  /** Resolves to the images that it shows. */
  open(model) {
    this.#model = model;
    return this.#fill(0);
  }

  /** A model's mistakes change as it trains. */
  refresh() {
    if (this.#kind === "mistakes") this.#fill(0);
  }

  mark(row) {
    this.row = row;
    for (const button of byId("thumbnails").children) {
      button.ariaPressed = String(button.value === String(row));
    }
  }

  async #fill(first) {
    this.#asking.abort();
    const { signal } = (this.#asking = new AbortController());
    for (const tab of this.#tabs) tab.ariaPressed = String(tab.dataset.kind === this.#kind);
    let [total, images, note] = [0, [], ""];
    byId("thumbnails").ariaBusy = "true";
    try {
      ({ total, images } = await ask(`models/${this.#model}/${this.#kind}/${first}`, null, signal));
      if (this.#kind === "mistakes") note = `${count(total)} wrong on the test set.`;
    } catch (error) {
      if (signal.aborted) return [];
      note = `No test images. ${error.message}`;
    }
    this.#next = (first + images.length) % total;
    byId("more").disabled = images.length >= total;
    byId("thumbnails").ariaBusy = "false";
    byId("thumbnails").replaceChildren(...images.map((each) => this.#thumbnail(each)));
    setText(byId("gallery-note"), note);
    this.mark(this.row);
    return images;
  }

  #thumbnail({ row, image, label, answer }) {
    const title = answer === null ? `A test image of ${label}` : `${label}, taken for ${answer}`;
    const onclick = () => this.onPick(row);
    const caption = answer === null ? [] : [element("small", {}, `${label}→${answer}`)];
    return element(
      "button",
      { title, ariaLabel: title, value: row, onclick },
      painted(image),
      ...caption,
    );
  }
}
