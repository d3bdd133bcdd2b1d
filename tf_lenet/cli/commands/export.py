"""`tf-lenet export`."""

from absl.flags import FlagValues

from tf_lenet.cli import tables
from tf_lenet.cli.loading import inputs_of, load_model, load_without_data
from tf_lenet.cli.printing import print_result
from tf_lenet.export.exporting import Export


def run(flags: FlagValues) -> None:
    export = Export(flags.format, flags.output, flags.force, inputs_of(flags), flags.quantize)
    load = load_model if flags.quantize else load_without_data
    print_result(flags, export.write(load(flags, assume=False)), tables.export)
