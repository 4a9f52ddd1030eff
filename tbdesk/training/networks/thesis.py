"""ResNet50, InceptionV3 and VGG for grey pictures, laid out as timm's weights are. Each gives a feature map."""

from typing import Any

import keras
from keras import layers

from tbdesk.training.backbones import Weights
from tbdesk.training.networks.pretrained import load_by_name

_VGG_REPEATS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
Kernel = int | tuple[int, int]


def resnet50(size_px: int, weights: Weights | None) -> keras.Model:
    def conv(x: Any, name: str, norm: str, channels: int, kernel: int, stride: int = 1) -> Any:
        if stride > 1:  # PyTorch pads evenly, where "same" would pad one side.
            x = layers.ZeroPadding2D(kernel // 2)(x)
        x = layers.Conv2D(channels, kernel, stride, "same" if stride == 1 else "valid", use_bias=False, name=name)(x)
        return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=norm)(x)

    pictures = keras.Input((size_px, size_px, 1))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(layers.ReLU()(conv(pictures, "conv1", "bn1", 64, 7, 2))))
    for stage, repeats in enumerate((3, 4, 6, 3)):
        for index in range(repeats):
            name, width, stride = f"layer{stage + 1}-{index}", 64 << stage, 2 if stage and not index else 1
            shortcut = x if index else conv(x, f"{name}-downsample-0", f"{name}-downsample-1", 4 * width, 1, stride)
            x = layers.ReLU()(conv(x, f"{name}-conv1", f"{name}-bn1", width, 1))
            x = layers.ReLU()(conv(x, f"{name}-conv2", f"{name}-bn2", width, 3, stride))
            x = layers.ReLU()(conv(x, f"{name}-conv3", f"{name}-bn3", 4 * width, 1) + shortcut)
    return load_by_name(keras.Model(pictures, x, name="backbone"), weights)


def vgg(name: str, size_px: int, weights: Weights | None) -> keras.Model:
    pictures = keras.Input((size_px, size_px, 1))
    return load_by_name(keras.Model(pictures, vgg_blocks(pictures, _VGG_REPEATS[name]), name="backbone"), weights)


def vgg_blocks(x: Any, repeats: tuple[int, ...]) -> Any:
    position = 0
    for stage, count in enumerate(repeats):
        for _ in range(count):
            x = layers.Conv2D(min(64 << stage, 512), 3, padding="same", activation="relu", name=f"features-{position}")(
                x
            )
            position += 2
        x, position = layers.MaxPooling2D()(x), position + 1
    return x


def inception_v3(size_px: int, weights: Weights | None) -> keras.Model:
    pictures = keras.Input((size_px, size_px, 1))
    x = _unit(pictures * 0.5, "Conv2d_1a_3x3", 32, 3, 2)  # These weights expect half the others' contrast.
    x = _unit(_unit(x, "Conv2d_2a_3x3", 32, 3, padding="valid"), "Conv2d_2b_3x3", 64, 3)
    x = _unit(_unit(layers.MaxPooling2D(3, 2)(x), "Conv2d_3b_1x1", 80, 1), "Conv2d_4a_3x3", 192, 3, padding="valid")
    x = layers.MaxPooling2D(3, 2)(x)
    across, down = (1, 7), (7, 1)
    for name, pooled in (("Mixed_5b", 32), ("Mixed_5c", 64), ("Mixed_5d", 64)):
        wide, double = (
            _chain(x, f"{name}-branch5x5", (48, 1), (64, 5)),
            _chain(x, f"{name}-branch3x3dbl", (64, 1), (96, 3), (96, 3)),
        )
        x = _mixed(x, name, 64, [wide, double], pooled)
    double = _unit(_chain(x, "Mixed_6a-branch3x3dbl", (64, 1), (96, 3)), "Mixed_6a-branch3x3dbl_3", 96, 3, 2)
    x = layers.Concatenate()([_unit(x, "Mixed_6a-branch3x3", 384, 3, 2), double, layers.MaxPooling2D(3, 2)(x)])
    for name, inner in (("Mixed_6b", 128), ("Mixed_6c", 160), ("Mixed_6d", 160), ("Mixed_6e", 192)):
        wide = _chain(x, f"{name}-branch7x7", (inner, 1), (inner, across), (192, down))
        double = _chain(
            x, f"{name}-branch7x7dbl", (inner, 1), (inner, down), (inner, across), (inner, down), (192, across)
        )
        x = _mixed(x, name, 192, [wide, double], 192)
    short = _unit(_chain(x, "Mixed_7a-branch3x3", (192, 1)), "Mixed_7a-branch3x3_2", 320, 3, 2)
    wide = _unit(
        _chain(x, "Mixed_7a-branch7x7x3", (192, 1), (192, across), (192, down)), "Mixed_7a-branch7x7x3_4", 192, 3, 2
    )
    x = layers.Concatenate()([short, wide, layers.MaxPooling2D(3, 2)(x)])
    for name in ("Mixed_7b", "Mixed_7c"):
        stems = {
            "branch3x3_2": _chain(x, f"{name}-branch3x3", (384, 1)),
            "branch3x3dbl_3": _chain(x, f"{name}-branch3x3dbl", (448, 1), (384, 3)),
        }
        forks = [
            _unit(stem, f"{name}-{branch}{side}", 384, kernel)
            for branch, stem in stems.items()
            for side, kernel in (("a", (1, 3)), ("b", (3, 1)))
        ]
        x = _mixed(x, name, 320, forks, 192)
    return load_by_name(keras.Model(pictures, x, name="backbone"), weights)


def _unit(x: Any, name: str, channels: int, kernel: Kernel, stride: int = 1, padding: str = "same") -> Any:
    x = layers.Conv2D(
        channels, kernel, stride, padding if stride == 1 else "valid", use_bias=False, name=f"{name}-conv"
    )(x)
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9, name=f"{name}-bn")(x))


def _chain(x: Any, name: str, *units: tuple[int, Kernel]) -> Any:
    for number, (channels, kernel) in enumerate(units, start=1):
        x = _unit(x, f"{name}_{number}", channels, kernel)
    return x


def _mixed(x: Any, name: str, direct: int, branches: list[Any], pooled: int) -> Any:
    averaged = layers.AveragePooling2D(3, 1)(layers.ZeroPadding2D(1)(x))
    return layers.Concatenate()(
        [_unit(x, f"{name}-branch1x1", direct, 1), *branches, _unit(averaged, f"{name}-branch_pool", pooled, 1)]
    )
