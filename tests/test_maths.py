"""What both engines share, which parity cannot check."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import ENGINES, mnist, relative_gap, same_arrays, started
from scipy import ndimage

from tf_lenet.augmentation import choosing
from tf_lenet.augmentation.applying import distort
from tf_lenet.augmentation.european import european_versions
from tf_lenet.descriptions.layers import BatchNorm
from tf_lenet.descriptions.recipe import Distortions, Loss, Schedule
from tf_lenet.descriptions.recipe_changes import change_recipe
from tf_lenet.descriptions.recipe_files import load_recipe
from tf_lenet.engine import tower_count
from tf_lenet.engine.plan import Planner, rate_factors
from tf_lenet.maths import metrics
from tf_lenet.maths.batch_norm import normalise_group
from tf_lenet.maths.initial_weights import initial_weights
from tf_lenet.maths.lecun import digit_bitmaps
from tf_lenet.maths.losses import summed_loss
from tf_lenet.maths.muon import orthogonalise

SHAPE = (28, 28, 1)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def planner(name, seed=1, data=None, **changes):
    recipe = change_recipe(load_recipe(name), changes)
    return Planner(recipe, recipe.architecture(SHAPE, 10), data or mnist(), seed)


def test_each_epoch_is_a_new_shuffle_of_the_rows_after_the_validation_set():
    rows = planner("blog").batches(0, 1834).ravel()  # Step 916 runs across the epoch's end.
    first, second = rows[:55000], rows[55000:110000]
    assert sorted(first) == sorted(second) == list(range(5000, 60000))
    assert np.mean(first == second) < 0.001


def test_a_plan_depends_only_on_seed_and_step():
    changes = {"layers.dropout.keep_prob": 0.75, "validation": 25000}
    whole = planner("best", **changes).plan(130, 12)
    part = planner("best", **changes).plan(135, 7)
    assert same_arrays(part, {name: array[5:] for name, array in whole.items()})
    assert whole["keep_dropout"].mean() == pytest.approx(0.75, abs=0.005)
    other_seed = planner("best", 2, **changes).plan(130, 12)
    assert [name for name in whole if np.array_equal(whole[name], other_seed[name])] == ["rate"]


def test_redrawn_digits_keep_their_labels_and_stand_in_at_the_recipes_rate():
    made = planner("best", validation=5000)
    rows, originals = made.plan(0, 100)["rows"], made.batches(0, 100)
    labels = mnist().train_labels[originals]
    assert np.array_equal(made.labels[rows], labels)
    rates = [np.mean((rows != originals)[labels == digit]) for digit in range(10)]
    assert rates == pytest.approx([0, 0.1, 0, 0, 0, 0, 0, 0.1, 0, 0.06], abs=0.02)


def test_european_versions_add_ink_to_ones_and_sevens_and_stay_centred(random):
    images, labels = mnist().train_images[:500], mnist().train_labels[:500]
    versions = european_versions(images, labels, random)
    drawn = np.isin(labels, [1, 7, 9])
    assert np.array_equal(versions[~drawn], images[~drawn])
    for digit in 1, 7:
        assert versions[labels == digit].mean() > 1.1 * images[labels == digit].mean()
    centres = np.array([ndimage.center_of_mass(image[..., 0]) for image in versions[drawn]])
    assert np.abs(centres - 14).max() < 0.7


def test_schedules():
    steps = np.arange(10)
    assert rate_factors(Schedule(), steps, 10).tolist() == [1] * 10
    linear = rate_factors(Schedule(type="linear", warmup=0.2), steps, 10)
    assert linear == pytest.approx([1 / 3, 2 / 3, *(np.arange(8, 0, -1) / 8)])
    cosine = rate_factors(Schedule(type="cosine"), steps, 10)
    assert cosine == pytest.approx(np.cos(np.pi / 2 * steps / 10) ** 2)


def test_starting_weights():
    def start(name):
        recipe = load_recipe(name)
        return initial_weights(recipe.architecture(SHAPE, 10), recipe.start, seed=1)

    blog, tutorial, lecun = start("blog"), start("tutorial"), start("lecun1998")
    assert np.abs(blog["w_fc1"]).max() == pytest.approx(0.2, abs=1e-3)
    assert blog["w_fc1"].std() == pytest.approx(0.1 * 0.8796, rel=0.01)  # Cut off at two sigmas.
    assert np.all(blog["b_fc1"] == np.float32(0.1))
    assert tutorial["w_conv2"].std() == pytest.approx(np.sqrt(2 / 150), rel=0.05)
    assert tutorial["w_fc1"].max() == pytest.approx(np.sqrt(6 / (256 + 120)), rel=0.01)
    assert lecun["w_C5"].max() == pytest.approx(2.4 / 400, rel=0.01)


def test_losses_follow_their_formulas(random):
    distances = random.uniform(0, 5, (6, 10)).astype(np.float32)
    one_hot = np.eye(10, dtype=np.float32)[:6]

    def loss(logits=-distances, **settings):
        return float(summed_loss(Loss(**settings), tf.constant(logits), tf.constant(one_hot)))

    log_p = np.log(np.exp(-distances) / np.exp(-distances).sum(axis=1, keepdims=True))
    assert loss() == pytest.approx(-(one_hot * log_p).sum())
    assert loss(label_smoothing=0.1) == pytest.approx(-((one_hot * 0.9 + 0.01) * log_p).sum())
    paper = distances.diagonal() + np.log(np.exp(-0.5) + np.exp(-distances).sum(axis=1))
    assert loss(type="lecun1998", j=0.5) == pytest.approx(paper.sum())
    assert np.isfinite(loss(-1000 * distances))  # The blog's log(softmax) is NaN here.


@pytest.mark.parametrize("rounds", [3, 5])
@pytest.mark.parametrize("shape", [(5, 5, 6, 16), (9, 32), (120, 84)])
def test_muon_maps_each_singular_value_by_its_polynomial(shape, rounds, random):
    update = random.standard_normal(shape).astype(np.float32)
    u, s, vt = np.linalg.svd(update.reshape(-1, shape[-1]).astype(float), full_matrices=False)
    s /= np.linalg.norm(s)
    for _ in range(rounds):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    ours = orthogonalise(tf.constant(update), rounds).numpy()
    assert relative_gap(ours, ((u * s) @ vt).reshape(shape)) < 1e-3


@pytest.mark.parametrize("shape", [(8, 5, 5, 3), (8, 3)])
def test_a_batch_norm_group_is_keras_own_layer_in_training(shape, random):
    x = tf.constant(random.normal(2, 3, shape), tf.float32)
    weights = list(random.uniform(0.5, 2, (4, 3)).astype(np.float32))
    stock = keras.layers.BatchNormalization(momentum=0.9)
    stock.build(shape)
    stock.set_weights(weights)
    statistics = {}
    ours = normalise_group(BatchNorm(name="n"), x, weights, statistics)
    np.testing.assert_allclose(ours, stock(x, training=True), atol=1e-5)
    np.testing.assert_allclose(list(statistics.values()), stock.get_weights()[2:], rtol=1e-5)


def distorted(images, random, **limits):
    chosen = choosing.choose(
        Distortions(**limits), random.random((len(images), choosing.DRAWS)), SHAPE
    )
    return distort(tf.constant(images), {k: tf.constant(v) for k, v in chosen.items()}).numpy()


def test_clothes_are_mirrored_and_moved_by_whole_pixels(random):
    image = np.pad(random.random((26, 26, 1), np.float32), [(1, 1), (1, 1), (0, 0)])
    moves = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)]
    expected = {
        np.roll(side, move, (0, 1)).tobytes() for side in (image, image[:, ::-1]) for move in moves
    }
    results = distorted(np.array([image] * 300), random, mirror=True, shift=1)
    assert {result.tobytes() for result in results} == expected


def test_a_rotation_turns_about_the_centre_within_its_limit(random):
    images = np.zeros((200, *SHAPE), np.float32)
    images[:, 13:15, 23:25] = 1  # Ten pixels right of the centre.
    results = distorted(images, random, rotation=0.2)
    y, x = np.array([ndimage.center_of_mass(result[..., 0]) for result in results]).T - 13.5
    assert np.hypot(x, y) == pytest.approx(10, abs=0.1)
    assert (np.arctan2(y, x).min(), np.arctan2(y, x).max()) == pytest.approx((-0.2, 0.2), abs=0.02)


def moves(random, **limits):
    """Each image's map [2, 2] from where its marks land to where they were, as (x, y) columns.

    The limits bound this map: a scale of 0.2 shows between 0.8 and 1.2 of the image's width.
    """
    marks = np.array([(5, 0), (0, 5), (-3, -3)])  # From the centre, each in a channel of its own.
    y, x = np.indices(SHAPE[:2])[..., None] - 13.5
    # Sharper marks would be misplaced by the resampling.
    image = np.exp(-((x - marks[:, 0]) ** 2 + (y - marks[:, 1]) ** 2) / 8).astype(np.float32)
    results = distorted(np.array([image] * 400), random, **limits)
    landed = np.stack([(results * axis).sum(axis=(1, 2)) for axis in (x, y)], axis=1)
    landed /= results.sum(axis=(1, 2))[:, None]
    maps = marks[:2].T @ np.linalg.inv(landed[..., :2])
    assert np.abs(maps @ landed - marks.T).max() < 0.05  # The third agrees: the centre stays put.
    return maps


def assert_spread_evenly(amounts, low, high):
    assert (amounts.min(), amounts.max()) == pytest.approx((low, high), abs=0.01)
    quartiles = np.quantile((amounts - low) / (high - low), [0.25, 0.5, 0.75])
    assert quartiles == pytest.approx([0.25, 0.5, 0.75], abs=0.07)


def test_scale_stretches_each_axis_by_an_amount_of_its_own_within_the_limit(random):
    (wide, lean), (tilt, tall) = moves(random, scale=0.2).transpose(1, 2, 0)
    assert_spread_evenly(wide, 0.8, 1.2)
    assert_spread_evenly(tall, 0.8, 1.2)
    assert abs(np.corrcoef(wide, tall)[0, 1]) < 0.15
    assert np.abs([lean, tilt]).max() < 0.005


def test_shear_slides_each_row_sideways_by_its_height_within_the_limit(random):
    (wide, lean), (tilt, tall) = moves(random, shear=0.3).transpose(1, 2, 0)
    assert_spread_evenly(lean, -0.3, 0.3)
    assert np.abs([wide - 1, tilt, tall - 1]).max() < 0.005


def test_rotation_scale_and_shear_together_each_keep_their_own_limit(random):
    maps = moves(random, rotation=0.4, scale=0.1, shear=0.25)
    # Any such map is, in just one way, a rotation times [[wide, lean * tall], [0, tall]].
    turn, wide = np.arctan2(maps[:, 1, 0], maps[:, 0, 0]), np.linalg.norm(maps[..., 0], axis=1)
    area = np.linalg.det(maps)
    lean = (maps[..., 0] * maps[..., 1]).sum(axis=1) / area
    assert_spread_evenly(turn, -0.4, 0.4)
    assert_spread_evenly(wide, 0.9, 1.1)
    assert_spread_evenly(area / wide, 0.9, 1.1)
    assert_spread_evenly(lean, -0.25, 0.25)
    assert np.abs(np.corrcoef([turn, wide, area / wide, lean]) - np.eye(4)).max() < 0.15


def test_erasing_and_ink_weight(random):
    blanked = (distorted(np.ones((400, *SHAPE), np.float32), random, erase=9) == 0).sum(
        axis=(1, 2, 3)
    )
    assert blanked.max() == 81
    assert np.mean(blanked > 0) == pytest.approx(0.5, abs=0.08)
    digit = mnist().train_images[0] / np.float32(255)
    inked = distorted(np.array([digit] * 100), random, ink=True)
    assert inked.sum(axis=(1, 2, 3)).min() < digit.sum() < inked.sum(axis=(1, 2, 3)).max()
    assert (inked[:, digit == 0].max(), inked.max()) == (0, 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_towers_change_only_rounding_and_a_seed_repeats_exactly(engine):
    def trained(count):
        changes = {"batch_size": 45, "layers.dropout.keep_prob": 0.75, "start.bias": 0.1}
        made, planner = started(engine, "fast", count, **changes)
        first = made.run_steps(planner.plan(0, 1), gradients=True)
        made.run_steps(planner.plan(1, 10))
        return first, made.get_state()

    (one, _), (two, _), (seven, state), (_, again) = map(trained, [1, 2, 7, 7])
    for other in two, seven:
        assert other.losses == pytest.approx(one.losses, rel=1e-5)
        assert max(relative_gap(other.gradients[k], one.gradients[k]) for k in one.gradients) < 2e-5
    assert same_arrays(state, again)


@pytest.mark.parametrize(
    ("name", "batch", "cores", "device", "expected"),
    [
        ("blog", 60, 1, "cpu", 1), ("blog", 60, 2, "cpu", 2), ("blog", 60, 96, "cpu", 8),
        ("blog", 1, 4, "cpu", 1), ("blog", 1024, 3, "cpu", 18), ("blog", 60, 8, "gpu", 1),
        ("blog", 10_000, 3, "cpu", 30),
        ("improved", 256, 1, "cpu", 4), ("improved", 256, 96, "gpu", 4),
    ],
)  # fmt: skip
def test_the_number_of_towers(monkeypatch, name, batch, cores, device, expected):
    monkeypatch.setattr(tower_count, "cores", lambda: cores)
    recipe = change_recipe(load_recipe(name), {"batch_size": batch})
    network = recipe.architecture((28, 28, 1), 10)
    assert tower_count.choose_towers(recipe, network, device) == expected


@pytest.mark.parametrize("towers", [-1, 0, 33])
def test_an_impossible_number_of_towers_is_refused(refusal, towers):
    assert "between 1 and 32" in refusal("train", f"--towers={towers}")


def test_a_network_with_many_weights_is_not_split_into_turns(monkeypatch):
    monkeypatch.setattr(tower_count, "cores", lambda: 2)
    recipe = change_recipe(load_recipe("blog"), {"batch_size": 1024, "layers.fc1.units": 4000})
    assert tower_count.choose_towers(recipe, recipe.architecture((28, 28, 1), 10), "cpu") == 2


def test_scores_count_ties_as_argmax_does():
    logits = np.array([[0.0] * 10, [0.0] * 10, range(10), range(10)])
    scores = metrics.evaluation(logits, np.array([0, 7, 5, 4]), "abcdefghij")
    assert (scores["correct"], scores["accuracy"], scores["top5_accuracy"]) == (1, 0.25, 0.5)
    assert metrics.score(logits[:2], np.array([0, 7]))["loss"] == pytest.approx(np.log(10))


def test_the_digit_bitmaps_are_far_apart():
    bitmaps = digit_bitmaps()
    differing = (bitmaps[:, None] != bitmaps).sum(axis=2)
    assert set(bitmaps.ravel()) == {-1, 1}
    assert differing[~np.eye(10, dtype=bool)].min() >= 14
