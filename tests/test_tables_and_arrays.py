"""CSV files, .npz files and arrays, and telling digits by what they look like."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, PICTURES, few_digits, mnist, write_idx_folder
from PIL import Image

import tf_lenet
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.datasets.tables import read_table

IMAGES, LABELS, TEST_IMAGES, TEST_LABELS = few_digits(60, 30)
HEADER = ["label", *(f"pixel{n}" for n in range(784))]
ROWS = np.column_stack([LABELS, IMAGES.reshape(60, -1)]).astype(str).tolist()
ROW_OF_THREE = PICTURES / "readable" / "871_row_of_three.png"


def text(rows, between=",", end="\n"):
    return "".join(between.join(row) + end for row in rows)


SAVED = {
    "kaggle": text([HEADER, *ROWS]).encode(),
    "no header": text(ROWS).encode(),
    "label last": text(row[1:] + row[:1] for row in ROWS).encode(),
    "label last, named": text(row[1:] + row[:1] for row in [HEADER, *ROWS]).encode(),
    "columns sorted by name": text(np.array([HEADER, *ROWS])[:, np.argsort(HEADER)]).encode(),
    "one more column": text([[*HEADER, "Usage"], *([*row, "Public"] for row in ROWS)]).encode(),
    "european excel": ("sep=;\r\n" + text([HEADER, *ROWS], ";", "\r\n")).encode("utf-8-sig"),
    "decimal commas": text([[f"{cell},0" for cell in row] for row in ROWS], ";").encode(),
    "unicode text": text([HEADER, *ROWS], "\t", "\r\n").encode("utf-16"),
    "old mac": text(ROWS, end="\r").encode(),
    "quoted": text([f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]).encode(),
    "title and empty cells": text(
        [
            ["My digits", *[""] * 786],
            [""] * 787,
            *([*r, "", ""] for r in [HEADER, *ROWS]),
            [""] * 787,
        ]
    ).encode(),
    "counted": text([str(n), *row] for n, row in enumerate(ROWS, 1)).encode(),
    "pandas": text(
        [["", *map(str, range(785))], *([str(n), *row] for n, row in enumerate(ROWS))]
    ).encode(),
}


@pytest.mark.parametrize("style", SAVED)
def test_a_table_is_the_same_however_it_was_saved(style):
    Path("data.csv").write_bytes(SAVED[style])
    table = read_table(Path("data.csv"))
    assert np.array_equal(table.pixels, IMAGES.reshape(60, -1))
    assert np.array_equal(table.labels, LABELS)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROWS[0][:-1], "Line 62 of .* has 784 values, and not 785"),
        ([*ROWS[0], "7"], "Line 62 of .* has 786 values"),
        ([*ROWS[0][:9], "#REF!", *ROWS[0][10:]], "Line 62 of .* has '#REF!' in column 10"),
        ([*ROWS[0][:9], "", *ROWS[0][10:]], "Line 62 of .* has '' in column 10"),
        (["", *ROWS[0][1:]], "Line 62 of .* has no label"),
        (["Total", *ROWS[0][1:]], "Line 62 of .* has the label Total"),
        (["2.5", *ROWS[0][1:]], "the label 2.5"),
        ([*ROWS[0][:-1], "300"], "pixels from 0 to 300"),
    ],
)
def test_a_bad_row_is_named(row, message):
    Path("data.csv").write_text(text([HEADER, *ROWS, row]))
    with pytest.raises(tf_lenet.LenetError, match=message):
        load_dataset("data.csv")


def test_kaggles_files_go_from_training_to_a_submission(cli, refusal):
    Path("kaggle").mkdir()
    Path("kaggle/train.csv").write_bytes(SAVED["kaggle"])
    unlabelled = TEST_IMAGES.reshape(30, -1).astype(str).tolist()
    Path("kaggle/test.csv").write_text(text([HEADER[1:], *unlabelled]))
    Path("kaggle/sample_submission.csv").write_text("ImageId,Label\n1,0\n")
    assert "test.csv has no labels" in cli("train", "--dataset=kaggle", "--steps=20").out
    assert "no column of labels" in refusal("train", "--dataset=kaggle/test.csv")

    np.savez("test.npz", x_train=IMAGES, y_train=LABELS, x_test=TEST_IMAGES / 255)
    answers = tf_lenet.load().predict(TEST_IMAGES).argmax(axis=1)
    for table in "kaggle/test.csv", "test.npz":
        assert cli("predict", table, "--output=submission.csv").out == ""
        header, *rows = csv.reader(Path("submission.csv").read_text().splitlines())
        assert header == ["ImageId", "Label"]
        assert rows == [[str(n), str(answer)] for n, answer in enumerate(answers, 1)]
    assert "is an input" in refusal("predict", "test.npz", "--output=kaggle/train.csv", "--force")


def test_the_arrays_of_keras_datasets_are_known_for_mnist():
    data = mnist()
    np.savez(
        "mnist.npz",
        x_train=data.train_images[..., 0],
        y_train=data.train_labels.astype(np.uint8),
        x_test=data.test_images[..., 0],
        y_test=data.test_labels,
    )
    assert load_dataset("mnist.npz").info == data.info


@pytest.mark.parametrize(
    "given",
    [
        (IMAGES[..., 0] / 255, np.eye(10)[LABELS]),
        (IMAGES.reshape(60, -1).astype(float), LABELS[:, None]),
        (np.moveaxis(IMAGES, 3, 1), LABELS.astype(str).astype(object)),
        [IMAGES.tolist(), LABELS.tolist()],
    ],
    ids=["floats, one-hot", "flat, column", "channels first, text", "lists"],
)
def test_arrays_are_the_same_in_each_usual_form(given):
    data, plain = load_dataset(given), load_dataset((IMAGES, LABELS))
    assert np.array_equal(data.train_images, plain.train_images)
    assert np.array_equal(data.train_labels, plain.train_labels)
    assert (data.info.class_names, data.info.kind) == (mnist().info.class_names, "digits")


def test_a_model_of_arrays_is_scored_by_names_and_resumes_only_with_them():
    names = np.where(LABELS % 2, "odd", "even")
    model = tf_lenet.train(
        dataset=((IMAGES, names), (IMAGES[:9], names[:9])), steps=40, report=None
    )
    assert model.evaluate()["total"] == 9
    assert model.evaluate(IMAGES, names) == model.evaluate(IMAGES, LABELS % 2)
    assert model.read(IMAGES[0])["text"] == names[0]
    with pytest.raises(tf_lenet.LenetError, match="trained on arrays"):
        tf_lenet.load().evaluate()
    assert tf_lenet.load(dataset=(IMAGES, names)).evaluate()["total"] == 60


def test_labels_that_are_not_places_are_matched_as_names():
    model = tf_lenet.train(dataset=(IMAGES, 100 + LABELS % 2), steps=40, report=None)
    assert model.data.class_names == ("100", "101")
    assert model.evaluate(IMAGES, 100 + LABELS % 2)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((IMAGES, LABELS[:9]), "60 images, but 9 labels"),
        ((IMAGES / 127.5 - 1, LABELS), "from -1 to 1"),
        ((IMAGES * np.nan, LABELS), "NaN"),
        ((IMAGES.reshape(60, -1)[:, :700], LABELS), "does not tell their height"),
        (([IMAGES[0], IMAGES[1, :9]], [0, 1]), "several sizes"),
        ((IMAGES, np.ones((60, 10))), "Row 0 of the one-hot"),
        (((IMAGES, LABELS), (IMAGES / 255, LABELS)), "one scale"),
        ((IMAGES,), "must be a name, a path"),
    ],
)
def test_bad_arrays_get_their_cause(given, message):
    with pytest.raises(tf_lenet.LenetError, match=message):
        tf_lenet.train(dataset=given)


def test_an_archives_class_names_are_used_and_opaque_alpha_is_dropped():
    rgba = np.concatenate([IMAGES] * 3 + [np.full_like(IMAGES, 255)], axis=3)
    np.savez("own.npz", images=rgba, labels=1 + LABELS % 2, class_names=[b"even", b"odd"])
    data = load_dataset("own.npz")
    assert (data.info.class_names, data.info.image_shape) == (("even", "odd"), (28, 28, 3))
    assert data.train_labels.sum() + data.test_labels.sum() == (LABELS % 2).sum()


def test_bad_archives_get_their_cause(refusal):
    np.savez("objects.npz", x=IMAGES, y=LABELS.astype(object))
    np.savez("names.npz", a=IMAGES, b=LABELS)
    Path("cut.npz").write_bytes(Path("names.npz").read_bytes()[:999])
    for name, cause in {
        "objects": "Python objects",
        "names": "Name them",
        "cut": "cut short",
    }.items():
        assert cause in refusal("train", f"--dataset={name}.npz")


def test_labels_of_0_to_9_do_not_make_digits_and_kind_overrules(cli):
    images, labels, *_ = few_digits()
    blocks = (
        np.random.default_rng(0).integers(0, 256, (10, 7, 7, 1), np.uint8).repeat(4, 1).repeat(4, 2)
    )
    for others in blocks[labels], images.swapaxes(1, 2)[:, ::-1]:
        assert load_dataset((others, labels)).info.kind == "symbols"
    np.savez("blocks.npz", blocks[labels], labels)
    run = cli("train", "--dataset=blocks.npz", "--kind=objects", "--steps=1", "--json")
    assert run.json["data"]["kind"] == "objects"
    assert "Kind: objects, as given" in run.err


def test_photos_are_shown_to_a_model_in_the_style_of_its_own_digits():
    images, labels, *_ = few_digits(2000)
    small = [Image.fromarray(255 - image[4:24, 4:24, 0]).resize((16, 16)) for image in images]
    model = tf_lenet.train("fast", dataset=(np.array(small), labels), steps=100, report=None)
    assert model.read(ROW_OF_THREE)["text"] == "871"
    assert tf_lenet.load(dataset="mnist").evaluate()["accuracy"] > 0.9


def test_format_2_opens_resumes_and_reads_the_digits_that_it_took_for_symbols(cli):
    write_idx_folder(Path("data"), few_digits(2000, 200))
    shutil.copytree(FIXTURES / "format_2", "checkpoints")
    model = tf_lenet.load(data_dir="data")
    assert model.record.data.kind == "symbols"
    assert model.evaluate()["loss"] == pytest.approx(model.record.test_loss, rel=1e-5)
    assert model.read(ROW_OF_THREE)["text"] == "871"
    resumed = cli("train", "--resume", "--data_dir=data", "--device=cpu", "--json").json
    assert resumed["test_loss"] == pytest.approx(0.31541, rel=0.01)  # As 1.1.0 ended that run.
    assert tf_lenet.train(data_dir="data", steps=1, report=None).data.kind == "digits"
