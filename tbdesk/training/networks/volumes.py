"""The CT papers' 3D networks. Their tables of layer sizes are lost but for some filter counts; these fit their text."""

from typing import Any

import keras
from keras import layers, ops

from tbdesk.training.recipes import VolumeRecipe

_FILTERS_FOR_TWO_CLASSES = (20, 15, 15, 15, 32, 64, 128)
_FILTERS_FOR_MORE = (35, 60, 60, 60, 92, 92, 128)
_PYRAMID = (1, 2, 4)


class MaxPool(layers.Layer):
    """In three dimensions, from two poolings in two, since LiteRT has no other."""

    def __init__(self, depth: int, side: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.depth, self.side = depth, side

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        steps = (self.depth, self.side, self.side)
        return (shape[0], *(size and -(-size // step) for size, step in zip(shape[1:4], steps, strict=True)), shape[4])

    def call(self, x: Any) -> Any:
        _, depth, rows, columns, channels = ops.shape(x)
        x = ops.max_pool(ops.reshape(x, (-1, rows, columns, channels)), self.side, padding="same")
        _, rows, columns, _ = ops.shape(x)
        x = ops.max_pool(ops.reshape(x, (-1, depth, rows * columns, channels)), (self.depth, 1), padding="same")
        return ops.reshape(x, (-1, ops.shape(x)[1], rows, columns, channels))


class PyramidPool(layers.Layer):
    """The highest value in each cell of three grids, so that a volume of any size gives as many numbers."""

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape[0], sum(bins**3 for bins in _PYRAMID) * shape[4]

    def call(self, x: Any) -> Any:
        levels = []
        for bins in _PYRAMID:
            pooled = x
            for axis in (1, 2, 3):
                size, before = ops.shape(x)[axis], (slice(None),) * axis
                cells = [slice(cell * size // bins, ((cell + 1) * size + bins - 1) // bins) for cell in range(bins)]
                pooled = ops.concatenate(
                    [ops.max(pooled[(*before, cell)], axis, keepdims=True) for cell in cells], axis
                )
            levels.append(ops.reshape(pooled, (-1, bins**3 * x.shape[4])))
        return ops.concatenate(levels, axis=1)


def network(recipe: VolumeRecipe, label_count: int) -> keras.Model:
    """From a volume, age and sex to a logit for each label. Only one of the networks looks at age and sex."""
    is_any_size = recipe.preparation == "lung-box-any-size"
    volume = keras.Input((None, None, None, 1) if is_any_size else (recipe.slices, recipe.input_px, recipe.input_px, 1))
    person = keras.Input((2,))
    match recipe.architecture:
        case "seven-conv":
            x = _seven_convolutions(volume, _FILTERS_FOR_TWO_CLASSES if label_count == 2 else _FILTERS_FOR_MORE)
        case "conv48" | "conv68":
            x = _block(MaxPool(2, 2)(volume), 4 if recipe.architecture == "conv48" else 6, 3)
            x = layers.Dropout(0.5)(PyramidPool()(_block(MaxPool(2, 2)(x), 8, 3)))
        case _:
            x = layers.Dropout(0.5)(layers.Flatten()(_three_blocks(volume, recipe.architecture)))
    if recipe.architecture == "multi-input":
        x = layers.Concatenate()([layers.Dense(200, activation="relu")(x), person])
    logits = layers.Dense(label_count, dtype="float32")(x)
    return keras.Model([volume, person] if recipe.architecture == "multi-input" else [volume], logits)


def _seven_convolutions(x: Any, filters: tuple[int, ...]) -> Any:
    def convolution(count: int, size: int, stride: int = 1) -> layers.Layer:
        l2 = keras.regularizers.L2(0.001)
        return layers.Conv3D(count, size, stride, "same", kernel_initializer="he_normal", kernel_regularizer=l2)

    for number, count in enumerate(filters[:-1]):
        x = MaxPool(2, 2)(convolution(count, 3)(x) if number else convolution(count, 5, 2)(x))
        x = layers.LeakyReLU(0.1)(layers.BatchNormalization(momentum=0.9)(x))
    x = layers.Dropout(0.5)(layers.LeakyReLU(0.1)(layers.GlobalAveragePooling3D()(convolution(filters[-1], 1)(x))))
    return layers.Dropout(0.5)(layers.LeakyReLU(0.1)(layers.Dense(128, kernel_initializer="he_normal")(x)))


def _three_blocks(x: Any, architecture: str) -> Any:
    x = _block(x, 8, (3, 5, 5), stride=2) if architecture == "flatten-x" else MaxPool(2, 2)(x)
    x = _block(x, 4, 3)
    for count in (8, 8):
        x = _block(MaxPool(2, 2)(x), count, 3 if architecture == "flatten3" else (1, 3, 3))
    return MaxPool(4, 4)(x)


def _block(x: Any, filters: int, size: int | tuple[int, int, int], stride: int = 1) -> Any:
    return layers.Conv3D(filters, size, stride, "same", activation="relu", kernel_initializer="he_normal")(x)
