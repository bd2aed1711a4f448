"""Map a slide with a peer tool: ResNet18 on 480 µm tiles. Run it with the peer's own Python.

    PYTHON benchmarks/peers.py tiatoolbox|wsinfer SLIDE OUTPUT_FOLDER

The weights are random, which changes no timing. Neither tool's command line runs without the internet, so
this calls what the command line calls.
"""

import sys
from pathlib import Path

import torch

TILE_PX = 224
TILE_UM = 480
BATCH = 32


def tiatoolbox(slide: Path, output: Path) -> None:
    from tiatoolbox.models import IOPatchPredictorConfig, PatchPredictor
    from tiatoolbox.models.architecture.vanilla import CNNModel

    model = CNNModel("resnet18", num_classes=2)
    model.preproc_func = _to_unit_range
    tiling = IOPatchPredictorConfig(
        input_resolutions=[{"units": "mpp", "resolution": TILE_UM / TILE_PX}],
        patch_input_shape=(TILE_PX, TILE_PX),
        stride_shape=(TILE_PX, TILE_PX),
    )
    PatchPredictor(model, batch_size=BATCH, num_workers=0, verbose=False).run(
        [slide], patch_mode=False, ioconfig=tiling, save_dir=output / "map", output_type="zarr", device="cpu"
    )


def _to_unit_range(tile):
    return tile / 255


def wsinfer(slide: Path, output: Path) -> None:
    import torchvision
    from wsinfer.modellib.models import LocalModelTorchScript
    from wsinfer.modellib.run_inference import run_inference
    from wsinfer.patchlib import segment_and_patch_directory_of_slides
    from wsinfer_zoo.client import ModelConfiguration, TransformConfigurationItem

    slides, network = output / "slides", output / "resnet18.pt"
    slides.mkdir(parents=True)
    (slides / slide.name).symlink_to(slide.resolve())
    torch.jit.script(torchvision.models.resnet18(num_classes=2).eval()).save(network)
    configuration = ModelConfiguration(
        architecture="resnet18",
        num_classes=2,
        class_names=["benign", "cancer"],
        patch_size_pixels=TILE_PX,
        spacing_um_px=TILE_UM / TILE_PX,
        transform=[
            TransformConfigurationItem("Resize", {"size": TILE_PX}),
            TransformConfigurationItem("ToTensor", None),
        ],
    )
    segment_and_patch_directory_of_slides(slides, output, TILE_PX, TILE_UM / TILE_PX)
    failures = run_inference(slides, output, LocalModelTorchScript(configuration, str(network)), BATCH, 0)
    if any(failures):
        sys.exit(f"WSInfer failed: {failures}")


if __name__ == "__main__":
    {"tiatoolbox": tiatoolbox, "wsinfer": wsinfer}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
