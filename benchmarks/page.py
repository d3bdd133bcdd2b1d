"""python -m benchmarks.page: from a movement of the pen to the frame that shows its answer."""

import shutil
import subprocess
import sys
import tempfile

import numpy as np
from absl import app, flags
from playwright.sync_api import Page, sync_playwright

from tf_lenet.text_tables import table

CHECKPOINT = flags.DEFINE_string("checkpoint", "pretrained", "The model on the page.")

TURN = np.linspace(0, 2 * np.pi, 24)
ZERO = np.column_stack([0.5 + 0.17 * np.sin(TURN), 0.5 - 0.3 * np.cos(TURN)])
SEVEN = np.vstack(
    [np.linspace((0.3, 0.2), (0.7, 0.2), 10), np.linspace((0.7, 0.24), (0.45, 0.8), 14)]
)
DRAWINGS = {
    "One digit": [[ZERO], [SEVEN]],
    "Three digits": [
        [(each - 0.5) * 0.55 + (x, 0.5) for each, x in ((SEVEN, 0.2), (ZERO, 0.5), (SEVEN, 0.8))]
    ],
}
STOPWATCH = """() => {
  let moved;
  addEventListener("pointermove", (event) => (moved = event.timeStamp), true);
  new MutationObserver(() => {
    if (document.body.ariaBusy !== "false") return;
    requestAnimationFrame(() => window.shown?.(performance.now() - moved));
  }).observe(document.body, { attributeFilter: ["aria-busy"] });
}"""


def lags(page: Page, strokes: list[np.ndarray]) -> list[float]:
    page.click("#clear")
    box, found = page.locator("#pad").bounding_box(), []
    for stroke in strokes:
        first, *rest = stroke * box["width"] + (box["x"], box["y"])
        page.mouse.move(*first)
        page.mouse.down()
        page.wait_for_timeout(200)
        for point in rest:
            page.evaluate("() => { window.lag = new Promise((done) => (window.shown = done)); }")
            page.mouse.move(*point)
            found.append(page.evaluate("lag"))
        page.mouse.up()
    return found


def main(_: list[str]) -> None:
    command = [sys.executable, "-m", "tf_lenet", "explore", "--nobrowser", "--port=0"]
    with tempfile.TemporaryDirectory() as output, sync_playwright() as playwright:
        command += [f"--checkpoint={CHECKPOINT.value}", f"--output={output}"]
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.stdout.readline().split()[-1])
            page.wait_for_selector("#start:enabled")
            page.evaluate(STOPWATCH)
            rows = []
            for when in "", ", while it trains":
                if when:
                    page.fill("[name=steps]", "100000")
                    page.click("#start")
                    page.wait_for_timeout(2000)
                for name, drawings in DRAWINGS.items():
                    times = [lag for strokes in 2 * drawings for lag in lags(page, strokes)]
                    rows.append(
                        [name + when, *(f"{q:.0f}" for q in np.quantile(times, [0.5, 0.95, 1]))]
                    )
        finally:
            server.terminate()
            server.wait()
    print(table(["Milliseconds", "Median", "95%", "Worst"], rows))


if __name__ == "__main__":
    app.run(main)
