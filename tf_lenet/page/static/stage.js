// Where the input is shown: the pad or a photo, with a box round each mark that was found.

import { byId, element, placed } from "./dom.js";

const [stage, photo, boxes] = ["stage", "photo", "boxes"].map(byId);
const image = photo.querySelector("img");

/** Calls `onPhoto` with a file that is chosen, dropped or pasted anywhere on the page. */
export function takePhotos(onPhoto) {
  const take = (files) => files?.length && onPhoto(files[0]);
  byId("choose").addEventListener("click", () => byId("file").click());
  byId("file").addEventListener("change", ({ target }) => {
    take(target.files);
    target.value = ""; // Or choosing the same file again would be no change.
  });
  addEventListener("paste", (event) => take(event.clipboardData.files));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer.files);
  });
}

/** `kind` is the source's. A photo appears once it is given to `showPhoto`. */
export function setStage(kind) {
  stage.dataset.kind = kind;
  photo.hidden = true;
  boxes.replaceChildren();
  stage.append(boxes);
}

export function showPhoto(jpeg) {
  URL.revokeObjectURL(image.src);
  image.onload = () => {
    photo.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    photo.hidden = stage.dataset.kind !== "photo";
    if (!photo.hidden) photo.append(boxes);
  };
  image.src = URL.createObjectURL(jpeg);
}

/** On the pad only a box's label can be pressed, so that one can go on drawing inside it. */
export function showBoxes({ marks = [], opened }, onOpen) {
  const shown = marks.length > 1 || stage.dataset.kind === "photo" ? marks : [];
  while (boxes.children.length > shown.length) boxes.lastChild.remove();
  shown.forEach((mark, number) => {
    const button =
      boxes.children[number] ??
      boxes.appendChild(element("button", { onclick: () => onOpen(number) }, element("span")));
    placed(button, mark.box).firstChild.textContent = mark.text;
    Object.assign(button, {
      className: mark.sure ? "" : "doubtful",
      disabled: !mark.opens,
      ariaLabel: `Open mark ${number + 1}, read as ${mark.text}${mark.sure ? "" : ", not sure"}`,
      ariaPressed: String(number === opened),
    });
  });
}
