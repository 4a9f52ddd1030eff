"""The peers' side of `benchmarks.peers`, run in their own environment. Untrained weights take as long as trained."""

import sys
import time
from pathlib import Path


def films(*paths: str) -> None:
    import skimage.io
    import torch
    import torchxrayvision as xrv

    model, crop, resize = xrv.models.DenseNet().eval(), xrv.datasets.XRayCenterCrop(), xrv.datasets.XRayResizer(224)
    for path in paths:
        # Its own loader takes only 8 bits from a picture file.
        is_deep = path.endswith(".png")
        picture = xrv.utils.normalize(skimage.io.imread(path), 65535)[None] if is_deep else xrv.utils.load_image(path)
        with torch.inference_mode():
            model(torch.from_numpy(resize(crop(picture)))[None])


def lung_mask() -> None:
    """Prints the seconds a slice of the U-Net alone, without lungmask's steps before and after it."""
    import torch
    from lungmask.resunet import UNet

    model = UNet(n_classes=3, padding=True, depth=5, up_mode="upsample", batch_norm=True, residual=False).eval()
    with torch.inference_mode():
        model(slices := torch.rand(4, 1, 256, 256))
        began = time.perf_counter()
        model(slices)
    print((time.perf_counter() - began) / len(slices))


def series(folder: str) -> None:
    """Prints the best of three times."""
    import SimpleITK as sitk

    times = []
    for _ in range(3):
        began = time.perf_counter()
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(Path(folder))))
        times.append(time.perf_counter() - began)
    print(min(times))


if __name__ == "__main__":
    {job.__name__: job for job in (films, lung_mask, series)}[sys.argv[1]](*sys.argv[2:])
