// Keeps the unit's sum, and the twin's differences, in step with what is shown.

import { byId, setText } from "./dom.js";
import { Layers } from "./layers.js";
import { ask, fromBase64, oneAtATime } from "./server.js";
import { showUnit } from "./unit.js";

const TWIN_WAITS = 120; // Milliseconds of rest, so that it takes no time from a drawing.

export class Inspector {
  #layers = new Layers((unit, how) => this.#point(unit, how));
  #model;
  #about;
  #seen = null;
  #followsInput = true; // Until the user points, the most active unit is explained.
  #held = false;
  #twinTimer;

  constructor() {
    const close = () => {
      this.#hold(false);
      byId("unit").classList.remove("open");
    };
    byId("close").addEventListener("click", close);
    addEventListener("keydown", ({ key }) => key === "Escape" && close());
  }

  open(model, about) {
    [this.#model, this.#about, this.#seen, this.#followsInput] = [model, about, null, true];
    this.#layers.open(about);
    byId("sum").replaceChildren();
    setText(byId("unit-title"), "One unit");
    this.#hold(false);
  }

  show(seen) {
    if (seen.input.levels !== this.#seen?.input.levels) this.#layers.showGaps(null);
    this.#seen = seen;
    this.#layers.show(seen);
    if (this.#followsInput) this.#layers.pointed = this.#layers.brightest();
    this.#explain();
    clearTimeout(this.#twinTimer);
    this.#twinTimer = setTimeout(this.#compare, TWIN_WAITS);
  }

  #point(unit, how) {
    if (how === "hover" && this.#held) return;
    const { pointed } = this.#layers;
    const isSame = unit.depth === pointed?.depth && unit.index === pointed.index;
    if (how === "press") this.#hold(!(this.#held && isSame));
    if (how === "keys") setText(byId("unit-hint"), "Arrows move. Page Up and Down change the map.");
    if (how !== "hover") {
      byId("unit").classList.add("open"); // On a narrow screen, it slides in.
      this.#layers.reveal(unit);
    }
    [this.#layers.pointed, this.#followsInput] = [unit, false];
    if (!isSame) this.#explain();
  }

  #hold(held) {
    this.#held = held;
    const hint = held
      ? "Held. Click it again to let go."
      : "Point at any unit to see its sum. Click to hold it.";
    setText(byId("unit-hint"), hint);
  }

  #explain = oneAtATime(async () => {
    const { pointed } = this.#layers;
    const unit = pointed && (await this.#ofInput(`unit/${pointed.depth}/${pointed.index}`));
    if (!unit) return;
    const { layers } = this.#about;
    this.#layers.frame(pointed, unit);
    showUnit(unit, layers[pointed.depth], layers[unit.source]?.name, this.#about.input_shape[2]);
  });

  #compare = oneAtATime(async () => {
    const gaps = await this.#ofInput("twin");
    if (gaps) this.#layers.showGaps(gaps);
  });

  /** Null if the input or the model has changed meanwhile. A failure shows in the answer too. */
  async #ofInput(what) {
    const [model, levels] = [this.#model, this.#seen?.input.levels];
    if (!levels) return null;
    const answer = await ask(`models/${model}/${what}`, fromBase64(levels)).catch(() => null);
    return model === this.#model && levels === this.#seen?.input.levels ? answer : null;
  }
}
