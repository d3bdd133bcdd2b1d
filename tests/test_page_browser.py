"""The page, as people use it, in real Chromium."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import LEGACY, PICTURES, write_class_folders
from playwright.sync_api import expect, sync_playwright
from serving import served

import tf_lenet

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="It needs `chromium` on the PATH.")
expect.set_options(timeout=30_000)

ROW = PICTURES / "readable" / "27054_row_of_five.jpg"
SEVEN = [(0.3, 0.2), (0.7, 0.2), (0.45, 0.8)]
ZERO = [(0.5 + 0.17 * np.sin(t), 0.5 - 0.3 * np.cos(t)) for t in np.linspace(0, 6.4, 16)]
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def pretrained():
    with served(tf_lenet.load("pretrained")) as client:
        yield client


@pytest.fixture
def visit(browser):
    """Opens a tab. None may raise an error, or ask anything of another address."""
    faults, contexts = [], []

    def open_tab(client, **settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda r: client.address in r.url or faults.append(r.url))
        page.goto(client.address)
        expect(page.locator(".lines")).to_be_attached()
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults


def on_pad(page, points):
    box = page.locator("#pad").bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]


def draw(page, points):
    first, *rest = on_pad(page, points)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=2)
    page.mouse.up()


def answers(page, text):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#text")).to_have_text(text)
    expect(page.locator("#text")).to_be_visible()


def painted(page, selector):
    return page.locator(f"{selector} canvas").first.evaluate("canvas => canvas.toDataURL()")


def test_a_first_visitor_sees_it_at_work_and_the_layers_follow_a_drawing(visit, pretrained):
    page = visit(pretrained)
    answers(page, "7")
    expect(page.locator("#layers canvas")).to_have_count(1 + 6 + 6 + 16 + 16 + 3)
    before = painted(page, "[aria-label^='Units of conv2']")
    draw(page, ZERO)
    answers(page, "0")
    assert painted(page, "[aria-label^='Units of conv2']") != before
    expect(page.locator("#twin")).to_contain_text("Keras twin")
    page.reload()
    answers(page, "0")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#text")).to_be_empty()
    draw(page, [(0.5, 0.1), (0.5, 0.9)])
    answers(page, "1")


@pytest.mark.parametrize("clears", [True, False])
def test_a_late_answer_to_an_older_drawing_is_never_shown(visit, pretrained, clears):
    page, held = visit(pretrained), []
    draw(page, ZERO)
    answers(page, "0")
    page.route("**/drawing*", lambda route: held.append(route))
    draw(page, ZERO[:2])  # The answer to this will be 0 again.
    if clears:
        page.get_by_role("button", name="Clear").click()
    draw(page, SEVEN if clears else [(0.85, 0.2), (0.85, 0.8)])
    expect(page.locator("#text")).to_be_hidden()
    page.evaluate("""() => {
        window.shown = [];
        const text = document.getElementById("text");
        const isVisible = () => text.checkVisibility({ visibilityProperty: true });
        const observer = new MutationObserver(() => isVisible() && shown.push(text.textContent));
        observer.observe(document.body, { subtree: true, childList: true, attributes: true });
    }""")
    time.sleep(0.2)
    page.unroute("**/drawing*")  # Those that were held go on now.
    answers(page, "7" if clears else "01")
    assert held and "0" not in page.evaluate("shown")


@pytest.mark.parametrize("event", ["drop", "paste", "choose"])
def test_a_photo_shows_its_boxes_and_each_opens(visit, pretrained, event):
    page = visit(pretrained)
    if event == "choose":
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Open a photo").click()
        chooser.value.set_files(ROW)
    else:
        page.evaluate(
            """([name, bytes]) => {
                const data = new DataTransfer();
                data.items.add(new File([new Uint8Array(bytes)], "a.jpg"));
                const settings = { dataTransfer: data, clipboardData: data, bubbles: true };
                const Kind = name === "drop" ? DragEvent : ClipboardEvent;
                document.body.dispatchEvent(new Kind(name, settings));
            }""",
            [event, list(ROW.read_bytes())],
        )
    answers(page, "27054")
    expect(page.locator("#photo #boxes button")).to_have_text(list("27054"))
    page.locator("#boxes button").nth(3).click()
    expect(page.locator("#bars .best span").first).to_have_text("5")
    page.reload()
    answers(page, "27054")


def test_a_file_that_is_no_picture_says_so_and_leaves_no_answer(visit, pretrained):
    page = visit(pretrained)
    page.set_input_files("#file", {"name": "<b>a.png", "mimeType": "image/png", "buffer": b"text"})
    expect(page.locator("#problem")).to_contain_text("<b>a.png: Not a picture")
    expect(page.locator("#text")).to_be_hidden()
    page.get_by_role("button", name="Worst mistakes").click()
    expect(page.locator("#verdict")).to_contain_text("Wrong: the label is")
    expect(page.locator("#problem")).to_be_hidden()


def test_pointing_at_a_unit_shows_its_patch_its_kernel_and_its_sum(visit, pretrained):
    page = visit(pretrained)
    tile = page.locator("[aria-label^='Units of conv1'] canvas").nth(1)
    side = tile.bounding_box()["width"] / 28
    tile.hover(position={"x": 10.5 * side, "y": 8.5 * side})
    expect(page.locator("#unit-title")).to_have_text("conv1: map 2, row 9, column 11")

    def numbers(cells):
        return np.array([cell.get_attribute("title") for cell in cells.all()], float)

    patch, kernel = (numbers(table.locator("td")) for table in page.locator(".numbers").all())
    model = tf_lenet.load("pretrained")
    image = model.dataset().test_images[0]
    assert patch == pytest.approx(image[6:11, 8:13].ravel() / 255, abs=1e-4)
    assert kernel == pytest.approx(model.weights["w_conv1"][..., 1].ravel(), abs=1e-4)
    value = model.activations(image)["conv1"][0, 8, 10, 1]
    expect(page.locator(".lines td").last).to_have_text(f"{value:.3f}")
    frame, whole = (
        page.locator(each).first.bounding_box() for each in (".patch", "#layers canvas")
    )
    cells = np.array([frame["x"] - whole["x"], frame["y"] - whole["y"], frame["width"]])
    assert cells * 28 / whole["width"] == pytest.approx([8, 6, 5], abs=0.1)


def test_the_keyboard_draws_and_moves_among_the_units(visit, pretrained):
    page = visit(pretrained)
    page.locator("#pad").focus()
    for key in [
        "Space",
        *["ArrowRight"] * 9,
        *["ArrowDown", "ArrowDown", "ArrowLeft"] * 6,
        "Space",
    ]:
        page.keyboard.press(key)
    answers(page, "7")
    expect(page.locator("#verdict")).not_to_contain_text("Right")  # As it is for a test image.
    page.locator("#thumbnails button").last.focus()
    for key in ["Tab", "Tab", *["PageDown"] * 6, *["ArrowUp", "ArrowLeft"] * 14, "ArrowDown"]:
        page.keyboard.press(key)
    expect(page.locator("#unit-title")).to_have_text("pool1: map 6, row 2, column 1")


def test_a_finger_draws_on_a_phone_and_nothing_is_wider_than_it(visit, pretrained):
    page = visit(pretrained, **PHONE)
    touch = page.context.new_cdp_session(page)
    for number, (x, y) in enumerate(on_pad(page, ZERO)):
        kind = "touchMove" if number else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    answers(page, "0")
    assert page.evaluate("scrollY") == 0
    page.locator("[aria-label^='Units of conv2'] canvas").first.tap()
    expect(page.locator("#unit-title")).to_contain_text("conv2: map 1")
    expect(page.locator(".lines")).to_be_in_viewport(ratio=1)
    assert page.locator(".own").bounding_box()["y"] < page.locator("#unit").bounding_box()["y"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_training_is_live_in_two_tabs_and_through_a_reload(visit, run_folder):
    with served(tf_lenet.load(run_folder)) as client:
        page, other = visit(client), visit(client)
        draw(page, ZERO)
        page.locator("[name=steps]").fill("100000")
        page.locator("[name=activation]").select_option("tanh")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#echo")).to_contain_text("input: 0")
        expect(page.locator("#first-filters canvas")).to_have_count(6)
        page.reload()
        expect(page.locator("#model")).to_have_value("1")
        expect(page.locator("[name=activation]")).to_have_value("tanh")
        expect(page.locator("#echo")).to_contain_text("input: 0")
        other.get_by_role("button", name="Stop: run 1").click()
        expect(page.locator("#runs")).to_contain_text("Stopped at step")

        page.locator("[name=kernel]").fill("29")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#refusal")).to_contain_text("larger than its 28x28 input")
        page.locator("[name=recipe]").select_option("fast")
        page.locator("[name=steps]").fill("20")
        before = painted(page, "#first-filters")
        page.get_by_role("button", name="Start").click()
        page.get_by_role("button", name="Save: run 2").click()
        expect(other.locator("#runs")).to_contain_text("Saved in explored/run-2")
        expect(other.locator("#runs")).to_contain_text("tf-lenet train --recipe=fast")
        expect(other.locator("#accuracy polyline")).to_have_count(2)
        assert painted(page, "#first-filters") != before
        assert tf_lenet.load("explored/run-2").record.steps == 20

        other.get_by_role("button", name="Remove: run 2").click()
        expect(page.locator("#model")).to_have_value("0")
        page.locator("[name=rate]").fill("1e30")
        page.get_by_role("button", name="Start").click()
        expect(page.locator("#runs")).to_contain_text("Try a --learning_rate below")
        expect(page.locator("#model")).to_have_value("3")
    expect(page.locator("#offline")).to_be_visible()


def test_a_colour_models_class_names_stay_text(visit):
    names, random = ["<img src=x>", "青"], np.random.default_rng(0)
    images = random.integers(0, 120, (60, 20, 20, 3), np.uint8)
    images[0::2, ..., 0] += 130
    images[1::2, ..., 2] += 130
    write_class_folders("paints", images, names * 30)
    model = tf_lenet.train(dataset="paints", steps=30, checkpoint_dir=None, report=None)
    with served(model, name="<i>mine</i>") as client:
        page = visit(client, **PHONE)
        for number, name in enumerate(names):
            page.set_input_files("#file", Path("paints", name, f"{number}.png"))
            answers(page, name)
        expect(page.locator("#model")).to_have_text("<i>mine</i>")
        expect(page.locator("#pen")).to_be_visible()
        expect(page.locator("img[src=x]")).to_have_count(0)
        assert client.ask("models/0/nothing")["filters"]["palette"] == "colour"
        assert client.run(client.start(steps=2))["state"] == "finished"


@pytest.mark.parametrize("dataset", [None, "none"])
def test_a_strangers_checkpoint_is_shown_with_or_without_data(visit, dataset):
    model = tf_lenet.load(LEGACY / "padded_to_32", dataset=dataset, pixels="0..1")
    with served(model) as client:
        page = visit(client)
        expect(page.locator("#thumbnails button")).to_have_count(0 if dataset else 12)
        draw(page, SEVEN)
        expect(page.locator("#verdict")).to_contain_text("ure.")
        if not dataset:  # With none, nothing says that it reads digits, light on black.
            answers(page, "7")
