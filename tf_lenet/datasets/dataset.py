"""A data set in memory."""

from dataclasses import dataclass

from tf_lenet.arrays import Array
from tf_lenet.datasets.splitting import Split, split_rows
from tf_lenet.descriptions.data import DataInfo


@dataclass(frozen=True)
class Dataset:
    info: DataInfo
    train_images: Array  # uint8 [N, height, width, channels], in the order of the original file.
    train_labels: Array  # int64 [N]
    test_images: Array
    test_labels: Array

    def split(self, validation: int) -> Split:
        """The training file's rows to train on, and those held out for a recipe's `validation`."""
        return split_rows(self.train_labels, validation, self.info.held_out == "stratified")
