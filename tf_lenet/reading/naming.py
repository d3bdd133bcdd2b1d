"""What each character is called, and whether that is sure.

The model names the digits. The finder names the signs, and has a say in what is a digit at all.
"""

from typing import NamedTuple

from tf_lenet.arrays import Array
from tf_lenet.descriptions.data import DataInfo, digit_named
from tf_lenet.pictures.finder import CLASSES, OTHER
from tf_lenet.reading.characters import Character

SURE_MODEL = 0.85  # The model's probability for its answer...
SURE_FINDER = 0.7  # ...and the finder's for the same.
MAX_ODDS = 10  # How far a confident model can outweigh the finder's view that a mark is no digit.
GIVEN_ODDS = 30  # And how much further in a picture that is cut as a data set's digits are.


class Named(NamedTuple):
    character: Character
    text: str
    probability: float
    sure: bool
    probabilities: Array | None  # The model's, for a digit or a whole picture.


def named(character: Character, probabilities: Array | None, data: DataInfo) -> Named:
    chances = character.chances
    if probabilities is None:
        assert chances is not None
        chance = float(chances[CLASSES.index(character.sign)])
        return Named(
            character, character.sign, chance, character.clear and chance > SURE_FINDER, None
        )
    text, best = data.class_names[probabilities.argmax()], float(probabilities.max())
    if chances is None:
        return Named(character, text, best, best > SURE_MODEL, probabilities)

    is_digit, is_not = float(chances[:10].sum()), float(chances[10:-1].sum())
    odds = min(best / (1 - best + 1e-6), MAX_ODDS) * (GIVEN_ODDS if character.is_given else 1)
    if is_not > max(odds, 1) * is_digit:
        return Named(character, OTHER, is_not, False, None)
    digit = digit_named(text)
    agreement = is_digit if digit is None else float(chances[digit])
    sure = character.clear and best > SURE_MODEL and agreement > SURE_FINDER
    return Named(character, text, best, sure, probabilities)
