import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import PICTURES, ROOT, mnist, write_idx_folder
from PIL import Image

import tf_lenet
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.reading.predict import predict

READABLE = sorted((PICTURES / "readable").iterdir())


@pytest.fixture(scope="module")
def model():
    return tf_lenet.load("pretrained")


def test_pretrained_is_the_blogs_network_and_scores_what_its_record_says(model):
    assert model.record.settings == load_recipe(ROOT / "pretraining" / "pretrained.toml")
    assert model.architecture.parameters == 107_786
    assert model.evaluate()["accuracy"] == model.record.test_accuracy >= 0.995


@pytest.mark.parametrize("path", READABLE, ids=lambda path: path.name)
def test_each_kind_of_picture_is_read(model, path):
    (reading,) = predict(model.engine, model.data, [path])
    assert reading.as_json()["text"] == path.name.split("_")[0]


def test_photos_read_side_by_side_give_what_each_gives_alone(model, monkeypatch):
    monkeypatch.setattr("tf_lenet.reading.predict.cores", lambda: 4)
    readings = list(predict(model.engine, model.data, READABLE[::2]))
    assert len(readings) > 10
    for reading in readings:
        alone = model.read(reading.source)
        assert reading.text == alone["text"] == reading.source.name.partition("_")[0]
        assert [list(d.character.box) for d in reading.digits] == [
            d["box"] for d in alone["digits"]
        ]


def test_a_csv_of_pictures_says_which_answers_are_sure(cli):
    photo = ROOT / "examples" / "photo.jpg"
    cli("predict", "--checkpoint=pretrained", photo, "none.png", "--output=a.csv", status=1)
    lines = Path("a.csv").read_text().splitlines()
    assert lines == ["ImageId,Label,Sure", f"{photo},27054,True", "none.png,,False"]


def test_no_images_are_not_blamed_on_their_labels(model):
    with pytest.raises(tf_lenet.LenetError, match="no images"):
        model.evaluate(np.zeros((0, 28, 28)), [])


def test_refused_files_get_errors_and_the_others_are_still_read(cli):
    row = PICTURES / "readable" / "871_row_of_three.png"
    arguments = ["predict", "--checkpoint=pretrained", PICTURES / "refused", "gone.png", row]
    *refused, read = map(json.loads, cli(*arguments, "--json", status=1).out.splitlines())
    causes = ["No ink", "cut short", "No ink", "Not a picture", "empty", "No such file"]
    assert all(cause in line["error"] for cause, line in zip(causes, refused, strict=True))
    lefts = [digit["box"][0] for digit in read["digits"]]
    assert (read["file"], read["text"], lefts) == (str(row), "871", sorted(lefts))
    assert all(0.5 < digit["probability"] <= 1 for digit in read["digits"])

    outcome = cli(*arguments, status=1)
    assert outcome.out.startswith(f"{row}: 871 (")
    assert outcome.err.count("Error: ") == 6


def test_mnist_saved_as_pngs_loses_almost_nothing(model):
    images, labels = mnist().test_images[:2000], mnist().test_labels[:2000]
    for index, image in enumerate(images):
        Image.fromarray(image[..., 0]).save(f"{index}.png")
    answers = [
        reading.as_json().get("text") for reading in predict(model.engine, model.data, ["."])
    ]
    assert (
        np.mean(answers == labels.astype(str)) >= model.evaluate(images, labels)["accuracy"] - 0.001
    )


def test_a_model_of_other_things_gets_the_whole_picture_and_answers_with_names(cli, tmp_path):
    labels = np.arange(200) % 2
    images = np.zeros((200, 28, 28, 1), np.uint8)
    images[labels == 0, 4:12, 4:24] = images[labels == 1, 16:24, 4:24] = (
        220  # Only the place tells.
    )
    folder = write_idx_folder(tmp_path / "data", [images, labels] * 2)
    tf_lenet.train(dataset="kmnist", data_dir=folder, steps=40, report=None)
    for label in 0, 1:
        Image.fromarray(255 - images[label, ..., 0]).resize((140, 140)).save(f"{label}.png")
    lines = cli("predict", "0.png", "1.png", "--json").out.splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["o", "ki"]


def test_plots_keep_names_as_text(cli):
    name = r"$\broken{ 数字$.png"
    shutil.copy(PICTURES / "readable" / "871_row_of_three.png", name)
    cli("predict", "--checkpoint=pretrained", name, "--plot=out/seen.png")
    assert Image.open("out/seen.png").width > 1000


def test_plot_draws_all_five_and_follows_image(cli, small_data):
    cli("train", "--recipe=lecun1998", f"--data_dir={small_data}", "--epochs=2")
    names = {Path(line).name for line in cli("plot").out.splitlines()}
    assert names == {
        "training.png",
        "confusion.png",
        "mistakes.png",
        "filters.png",
        "feature_maps.png",
    }
    cli("plot", f"--image={READABLE[0]}", "--output=own")
    same = {
        name for name in names if Path("own", name).read_bytes() == Path("plots", name).read_bytes()
    }
    assert names - same == {"feature_maps.png"}
