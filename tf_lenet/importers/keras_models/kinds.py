"""The Keras layers that we read, by class name. Any other is refused before Keras sees it."""

from typing import Any

MODELS = {"Sequential", "Functional", "Model"}  # Before TensorFlow 2.3, a Functional was a Model.
OLD_SPELLINGS = {
    "Convolution2D": "Conv2D",
    "MaxPool2D": "MaxPooling2D",
    "AvgPool2D": "AveragePooling2D",
    "GlobalMaxPool2D": "GlobalMaxPooling2D",
    "GlobalAvgPool2D": "GlobalAveragePooling2D",
    "BatchNormalizationV1": "BatchNormalization",
    "BatchNormalizationV2": "BatchNormalization",
    "SyncBatchNormalization": "BatchNormalization",
}

OURS = {"SparseConv2D", "Subsampling", "DigitDistances"}  # See twin/lecun_layers.py.
CONVOLUTIONS = {"Conv2D", "SparseConv2D"}
POOLS = {
    "MaxPooling2D": "max_pool",
    "AveragePooling2D": "average_pool",
    "GlobalMaxPooling2D": "max_pool",
    "GlobalAveragePooling2D": "average_pool",
    "Subsampling": "subsample",
}
ON_MAPS = {*CONVOLUTIONS, *POOLS, "ZeroPadding2D"}
ARRANGING = {"Flatten", "Reshape", "Permute"}
ACTIVATIONS = {"Activation", "ReLU", "LeakyReLU", "ELU", "Softmax"}
# These do nothing at inference. RandomCrop is not among them, because it then crops the centre.
TRAINING_ONLY = {
    "ActivityRegularization", "AlphaDropout", "GaussianDropout", "GaussianNoise",
    "SpatialDropout1D", "SpatialDropout2D", "RandomBrightness", "RandomColorDegeneration",
    "RandomColorJitter", "RandomContrast", "RandomElasticTransform", "RandomErasing", "RandomFlip",
    "RandomGaussianBlur", "RandomGrayscale", "RandomHeight", "RandomHue", "RandomInvert",
    "RandomPerspective", "RandomPosterization", "RandomRotation", "RandomSaturation",
    "RandomSharpness", "RandomShear", "RandomTranslation", "RandomWidth", "RandomZoom",
}  # fmt: skip
KNOWN = {
    *OURS, *ON_MAPS, *ARRANGING, *ACTIVATIONS, *TRAINING_ONLY, "InputLayer", "Identity", "Dense",
    "EinsumDense", "Dropout", "BatchNormalization", "Normalization", "Rescaling",
}  # fmt: skip


def variable_names(kind: str, settings: dict[str, Any]) -> list[str]:
    """What Keras calls a layer's variables, in the order in which every version saves them."""
    if kind in (*CONVOLUTIONS, "Dense", "EinsumDense", "Subsampling"):
        return ["kernel", "bias"] if settings.get("use_bias", True) else ["kernel"]
    if kind == "BatchNormalization":
        switches = {"gamma": "scale", "beta": "center"}
        trained = [name for name, switch in switches.items() if settings.get(switch, True)]
        return [*trained, "moving_mean", "moving_variance"]
    if kind == "Normalization" and settings.get("mean") is None:
        return ["mean", "variance", "count"]
    return []
