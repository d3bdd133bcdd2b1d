// What is given to the model, and keeping all that is shown true to it.
// A source is { kind: "nothing" | "drawing" }, { kind: "test", row } or { kind: "photo", file }.

import { showAnswer } from "./answer.js";
import { byId, count, setText } from "./dom.js";
import { Gallery } from "./gallery.js";
import { Inspector } from "./inspector.js";
import { recalled, remember } from "./memory.js";
import { Pad } from "./pad.js";
import { ask, oneAtATime, send } from "./server.js";
import { paint } from "./sheets.js";
import { setStage, showBoxes, showPhoto, takePhotos } from "./stage.js";

// Milliseconds. While the pen moves, every answer is a little behind. One that is further behind
// than this is of an older drawing: it is not shown, and what is on show fades out.
const MAX_LAG = 100;

export class Looking {
  maxUploadBytes = Infinity;
  #inspector = new Inspector();
  #gallery = new Gallery((row) => this.#take({ kind: "test", row }));
  #pad = new Pad({
    onDraw: () =>
      this.#source?.kind === "drawing" ? this.#changed() : this.#take({ kind: "drawing" }),
    onLift: () => remember("strokes", this.#pad.strokes),
    onClear: () => this.#take({ kind: "nothing" }),
  });
  #model;
  #about = null;
  #source = null;
  #mark = -1; // The one that the user opened.
  #changes = 0;
  #asking = new AbortController();
  #fading = null;

  constructor() {
    byId("clear").addEventListener("click", () => this.#take({ kind: "nothing" }));
    takePhotos((file) => this.#take({ kind: "photo", file }));
    this.#pad.strokes = recalled("strokes") ?? [];
    if (recalled("source")) this.#take(recalled("source"));
    this.#pad.show();
  }

  async open(model) {
    [this.#model, this.#about] = [model, null];
    this.#forget();
    byId("learned").hidden = true;
    const about = await ask(`models/${model}`).catch((error) =>
      setText(byId("problem"), error.message),
    );
    if (!about || model !== this.#model) return;
    this.#about = about;
    const data = about.dataset === "none" ? "" : `, for ${about.dataset}`;
    setText(byId("about"), `${count(about.parameters)} parameters${data}`);
    byId("pen").hidden = about.reads_digits || about.input_shape[2] !== 3;
    this.#inspector.open(model, about);
    if (this.#source) this.#changed();
    const [first] = await this.#gallery.open(model);
    // A first visitor finds the network at work already.
    if (!this.#source) this.#take(first ? { kind: "test", row: first.row } : { kind: "nothing" });
  }

  /** The model's weights have changed; with `settled`, for the last time. */
  refresh(settled) {
    this.#look();
    if (settled) this.#gallery.refresh();
  }

  #take(source) {
    [this.#source, this.#mark] = [source, -1];
    if (source.kind !== "drawing") this.#pad.clear();
    remember("strokes", this.#pad.strokes);
    remember("source", source);
    setStage(source.kind);
    this.#gallery.mark(source.row);
    this.#forget();
    this.#changed();
    if (source.kind === "photo" && source.file.size <= this.maxUploadBytes) {
      send("preview", source.file)
        .then((response) => response.blob())
        .then((jpeg) => source === this.#source && showPhoto(jpeg))
        .catch(() => null); // Reading it fails too, and says why.
    }
  }

  /** Nothing that was asked before now may be shown. */
  #forget() {
    this.#asking.abort();
    this.#asking = new AbortController();
    setText(byId("text"), "");
    setText(byId("verdict"), "");
    setText(byId("problem"), "");
  }

  #changed() {
    this.#changes++;
    this.#fadeSoon();
    this.#look();
  }

  #fadeSoon() {
    document.body.ariaBusy = "true";
    this.#fading ??= setTimeout(() => document.body.classList.add("behind"), MAX_LAG);
  }

  #look = oneAtATime(async () => {
    if (!this.#about || !this.#source) return;
    const [{ signal }, changes, began] = [this.#asking, this.#changes, performance.now()];
    const seen = await this.#request(signal).catch((error) => ({ error }));
    const isLatest = changes === this.#changes;
    if (signal.aborted || (!isLatest && performance.now() - began > MAX_LAG)) return;
    clearTimeout(this.#fading);
    this.#fading = null;
    document.body.ariaBusy = "false";
    document.body.classList.toggle("behind", Boolean(seen.error));
    if (!isLatest) this.#fadeSoon();
    this.#show(seen);
  });

  async #request(signal) {
    const { kind, row, file } = this.#source;
    const model = `models/${this.#model}`;
    if (kind === "nothing") return ask(`${model}/nothing`, null, signal);
    if (kind === "test") return ask(`${model}/test/${row}`, null, signal);
    if (file?.size > this.maxUploadBytes) {
      throw new Error(
        `The file is larger than the page's limit of ${this.maxUploadBytes / 1e6} MB.`,
      );
    }
    const body = file ?? this.#pad.asFile(this.#about.drawing_side);
    return ask(`${model}/${kind}?mark=${this.#mark}`, body, signal);
  }

  #show(seen) {
    const name = this.#source.file ? `${this.#source.file.name}: ` : "";
    setText(byId("problem"), seen.error && name + seen.error.message);
    showAnswer(seen);
    showBoxes(seen, (mark) => {
      this.#mark = mark;
      this.#changed();
    });
    if (seen.error) return;
    this.#inspector.show(seen);
    byId("learned").hidden = !seen.filters;
    if (seen.filters) paint(byId("first-filters"), seen.filters);
  }
}
