"""Folders of class folders, as people have them."""

import json
import shutil
import unicodedata
import zipfile
from pathlib import Path

import drawing as draw
import numpy as np
import pytest
from helpers import LEGACY, PICTURES, mnist, write_class_folders
from PIL import Image, ImageDraw

import tf_lenet
from tf_lenet.datasets import decoding, examples
from tf_lenet.datasets.sources import load_dataset
from tf_lenet.pictures.files import read_picture
from tf_lenet.reading.characters import characters_in

SHAPES = ["круг", "四角", "$\\line{é"]


def shapes(folder, count=30, seed=0):
    """Coloured shapes on noise, in many sizes and formats."""
    random = np.random.default_rng(seed)
    for name, method in zip(SHAPES, ["ellipse", "rectangle", "line"], strict=True):
        (Path(folder) / name).mkdir(parents=True)
        for index in range(count):
            side = int(random.integers(50, 90))
            image = Image.fromarray(random.integers(0, 120, (side, side, 3), np.uint8))
            box = (
                side * (np.array([0.2, 0.2, 0.8, 0.8]) + random.uniform(-0.05, 0.05, 4))
            ).tolist()
            getattr(ImageDraw.Draw(image), method)(box, fill=(255, 220, 40), width=4)
            image.save(Path(folder, name, f"{index}.{['png', 'JPG', 'bmp', 'webp'][index % 4]}"))


def digits(folder, rows=slice(300), **changes):
    write_class_folders(folder, mnist().train_images[rows], mnist().train_labels[rows], **changes)


def test_pictures_of_any_size_train_and_their_names_follow_the_model(cli):
    shapes("shapes")
    for stray in "Thumbs.db", f"{SHAPES[0]}/Thumbs.db", f"{SHAPES[0]}/._0.png", "notes.txt":
        Path("shapes", stray).write_text("stray")
    shutil.copytree(f"shapes/{SHAPES[0]}", "shapes/.ipynb_checkpoints")
    out = cli("train", "--dataset=shapes", "--steps=120").out
    assert all(words in out for words in ["32x32x3", "Kind: symbols", "9 examples are held out"])
    model = tf_lenet.load()
    assert set(model.data.class_names) == set(SHAPES)
    assert cli("evaluate", "--json").json["total"] == 9

    shapes("new", 5, seed=1)
    shutil.rmtree(f"new/{SHAPES[1]}")
    Path("new", SHAPES[2]).rename(Path("new", unicodedata.normalize("NFD", SHAPES[2])))
    scores = cli("evaluate", "--dataset=new", "--json").json
    assert {row["class"]: row["correct"] for row in scores["per_class"]} == {
        SHAPES[0]: 5,
        SHAPES[2]: 5,
    }
    assert model.read(f"new/{SHAPES[0]}/0.png")["text"] == SHAPES[0]
    assert cli("plot").out.count(".png") == 5
    model.export("shapes.keras")
    names = json.loads(zipfile.ZipFile("shapes.keras").read("class_names.json"))
    assert tuple(names) == model.data.class_names
    assert tf_lenet.load("shapes.keras").read(f"new/{SHAPES[0]}/0.png")["text"] == SHAPES[0]
    assert tf_lenet.load("shapes.keras", dataset="new").evaluate()["correct"] == 10


def test_a_model_of_ones_own_digits_reads_a_photo_of_several(cli):
    digits("mine", slice(1500), invert=True)
    assert "Kind: digits" in cli("train", "--data_dir=mine", "--recipe=fast", "--steps=80").out
    assert tf_lenet.load().read(PICTURES / "readable" / "871_row_of_three.png")["text"] == "871"


def test_training_sees_each_picture_just_as_predict_does():
    sources, labels = mnist().train_images[:24, ..., 0], mnist().train_labels[:24] % 2
    ways = [
        lambda image: image,
        lambda image: draw.scanned(np.pad(draw.enlarged(image, 3), 9)),
        lambda image: draw.photographed(
            draw.coloured(draw.placed(draw.enlarged(image, 3), (90, 110)))
        ),
    ]
    for index, (image, label) in enumerate(zip(sources, labels, strict=True)):
        for part in "train", "test":
            Path("data", part, str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(ways[index % 3](image).squeeze()).save(
                f"data/{part}/{label}/{index:02}.png"
            )
    for kind in "digits", "symbols":
        data = tf_lenet.train(
            dataset="data", kind=kind, steps=1, checkpoint_dir=None, report=None
        ).dataset()
        assert data.info.preparation == {"digits": "digits", "symbols": "whole"}[kind]
        for path, image in zip(
            sorted(Path("data/train").glob("*/*")), data.train_images, strict=True
        ):
            (character,), _ = characters_in(read_picture(path), data.info)
            assert np.array_equal(character.image, image), path


def test_parts_are_kept_apart_and_unread_pictures_are_named_and_count_as_wrong(cli):
    digits("zip/data/Training", slice(200))
    digits("zip/data/val", slice(200, 250))
    digits("zip/data/test_set", slice(250, 300))
    for part in "Training", "test_set":
        Path(f"zip/data/{part}/3/broken.png").write_bytes(b"\x89PNG and no more")
    out = cli("train", "--dataset=zip", "--steps=30").out
    assert "Training/3/broken.png: The file is cut short" in out
    assert all(f"images ({count}, 784)" in out for count in (200, 50))
    scores = cli("evaluate", "--json").json
    assert (scores["total"], scores["accuracy"]) == (51, tf_lenet.load().record.test_accuracy)

    outcome = cli("evaluate", "--checkpoint=pretrained", "--dataset=zip/data", "--json")
    assert "test_set/3/broken.png" in outcome.err
    assert outcome.json["unread"][0]["file"].endswith("test_set/3/broken.png")
    assert outcome.json["accuracy"] == outcome.json["correct"] / 51 > 0.9


def test_a_class_may_be_called_train_and_a_known_name_wins_over_a_folder(cli):
    for name in "train", "car":
        write_class_folders("mnist", mnist().train_images[:20], [name] * 20)
    assert load_dataset("./mnist").info.class_names == ("car", "train")
    data = load_dataset("mnist")
    assert len(data.train_labels) == 60000
    assert "./mnist" in data.notes[0]


def test_the_held_out_part_is_stratified_and_a_run_knows_its_data_wherever_it_is(cli, refusal):
    write_class_folders("data", mnist().train_images[:220], ["a"] * 200 + ["b"] * 20)
    assert np.bincount(load_dataset("data").test_labels).tolist() == [20, 2]
    loss = cli("train", "--dataset=data", "--steps=5", "--image_size=16x20", "--json").json[
        "test_loss"
    ]
    assert tf_lenet.load().data.image_shape == (16, 20, 1)
    Path("data").rename("moved")
    assert "--data_dir" in refusal("evaluate")
    assert cli("evaluate", "--data_dir=moved", "--json").json["loss"] == pytest.approx(loss)
    Path("moved").rename("data")
    outcome = cli("evaluate", "--dataset=data", "--json")
    assert outcome.json["total"] == 220
    assert "was trained on" in outcome.err
    shutil.copy("data/a/0.png", "data/a/1.png")
    assert "does not hold the data of this run" in refusal("evaluate")


def test_several_processes_give_the_same_as_one(monkeypatch):
    digits("data")
    Path("data/5/empty.png").touch()
    alone = load_dataset("data")
    monkeypatch.setattr(decoding, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(decoding, "TASK_SECONDS", 0.01)
    shared = load_dataset("data")
    assert np.array_equal(alone.train_images, shared.train_images)
    assert (alone.info, alone.notes) == (shared.info, shared.notes)


def test_mistakes_get_their_cause(refusal, monkeypatch):
    Path("flat").mkdir()
    Image.new("L", (9, 9)).save("flat/0.png")
    assert "no class folders" in refusal("train", "--dataset=flat")
    assert "no file or folder ./gone" in refusal("train", "--dataset=./gone")
    write_class_folders("one", mnist().train_images[:9], ["cat"] * 9)
    assert "only the class cat" in refusal("train", "--dataset=one")
    assert "no class cat" in refusal("evaluate", "--checkpoint=pretrained", "--dataset=one")
    digits("data")
    assert "4 to 512" in refusal("train", "--dataset=data", "--image_size=9999")
    monkeypatch.setattr(examples, "MAX_VALUES", 100_000)
    assert "the limit is" in refusal("train", "--dataset=data")
    assert not Path("checkpoints").exists()


def test_doubled_folders_other_spellings_and_our_own_outputs(cli):
    images, odd = mnist().train_images[:40], mnist().train_labels[:40] % 2
    write_class_folders("data/seg_train/seg_train", images, np.where(odd, "Odd", "Even"))
    write_class_folders("data/seg_test/seg_test", images[:9], np.where(odd[:9], "odd", "even"))
    write_class_folders("data/val", images[:5], ["images"] * 5)
    flags = ["--dataset=data", "--checkpoint_dir=data/seg_train/seg_train/run", "--steps=1"]
    for _ in range(2):
        assert "validation part has none of" in cli("train", *flags).out
        data = load_dataset("data")
        assert (data.info.class_names, data.test_labels.sum()) == (("Even", "Odd"), odd[:9].sum())


def test_added_pictures_leave_the_held_out_ones_where_they_are():
    digits("data", slice(600))
    trained_on = {image.tobytes() for image in load_dataset("data").train_images}
    digits("more", slice(600, 660))
    for path in Path("more").glob("*/*"):
        path.rename(Path("data", path.parent.name, f"{path.stem}b.png"))
    assert (
        np.mean([image.tobytes() in trained_on for image in load_dataset("data").test_images])
        < 0.15
    )


def test_digits_called_by_words_are_in_order_and_kept_apart():
    words = np.array(
        ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    )
    write_class_folders("data", mnist().train_images[:1500], words[mnist().train_labels[:1500]])
    model = tf_lenet.train("fast", dataset="data", steps=80, report=None)
    assert model.data.class_names == tuple(words)
    assert model.read(PICTURES / "readable" / "871_row_of_three.png")["text"] == "eight seven one"


def test_somebody_elses_model_scores_a_few_digits_of_any_tone_and_doubts_its_pixels(cli, refusal):
    some = np.flatnonzero(np.isin(mnist().test_labels[:400], [1, 7]))
    write_class_folders(
        "data/test", mnist().test_images[some], mnist().test_labels[some], invert=True
    )
    np.savez("data.npz", 255 - mnist().test_images[:100], mnist().test_labels[:100])
    for data in "data", "data.npz":
        outcome = cli(
            "evaluate", f"--checkpoint={LEGACY / 'padded_to_32'}", f"--dataset={data}", "--json"
        )
        assert outcome.json["accuracy"] > 0.9
        assert "was trained on" not in outcome.err
    on_bytes = tf_lenet.load("pretrained")
    on_bytes.weights["w_conv1"] = on_bytes.weights["w_conv1"] / 255
    on_bytes.export("bytes.keras")
    digits("digits")
    assert "--pixels=0..255" in refusal("evaluate", "--checkpoint=bytes.keras", "--dataset=digits")
