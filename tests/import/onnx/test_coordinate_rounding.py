"""Operators that round a coordinate select the very elements that ONNX Runtime selects."""

import itertools

import numpy as np
import pytest
from onnx_builder import Builder, run_peer

import ingot

COORDINATE_MODES = [
    *["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
    *["tf_half_pixel_for_nn", "tf_crop_and_resize"],
]
NEAREST_MODES = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
SCALES = [1 / 3, 1 / 7, 0.1, 0.2, 0.3, 0.6, 2 / 3, 0.7, 0.8, 1.2, 4 / 3, 1.5, 1.6, 2, 2.4, 3, 10 / 3]


def assert_all_equal(actual, expected):
    for index, (actual_output, expected_output) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_array_equal(actual_output, expected_output, err_msg=f"output {index}")


def create_ramp(size):
    return np.arange(size, dtype=np.float32)


def add_resize(b, x, coordinate_mode, nearest_mode, scales="", sizes=""):
    roi = np.float32([-0.1, 1.2]) if coordinate_mode == "tf_crop_and_resize" else ""
    attributes = {"coordinate_transformation_mode": coordinate_mode, "nearest_mode": nearest_mode}
    return b.Resize(x, roi, scales, sizes, extrapolation_value=-1.0, **attributes)


@pytest.mark.parametrize("coordinate_mode", COORDINATE_MODES)
def test_nearest_resize(coordinate_mode):
    b, outputs = Builder(), []
    for input_size, nearest_mode in itertools.product((14, 21, 120), NEAREST_MODES):
        x = b.input(create_ramp(input_size))
        outputs += [add_resize(b, x, coordinate_mode, nearest_mode, scales=np.float32([scale])) for scale in SCALES]
        outputs += [
            add_resize(b, x, coordinate_mode, nearest_mode, sizes=[size]) for size in (1, 6, 9, 18, 42, 46, 100)
        ]
    model = b.model(*outputs)
    expected = run_peer(model, b.feeds)
    assert_all_equal(ingot.evaluate(model, b.feeds), expected)
    assert_all_equal(ingot.evaluate(model, b.feeds, float64=True), expected)


@pytest.mark.parametrize(("operator", "opset"), [("Upsample", 9), ("Resize", 10)])
def test_nearest_resize_before_opset_11(operator, opset):
    b = Builder(opset)
    x = b.input(create_ramp(120))
    scales = [scale for scale in SCALES if scale > 1 or operator == "Resize"]
    model = b.model(*[getattr(b, operator)(x, np.float32([scale])) for scale in scales])
    assert_all_equal(ingot.evaluate(model, b.feeds), run_peer(model, b.feeds))


@pytest.mark.parametrize("device", ["cpu", "qemu:cortex-m55"])
def test_nearest_resize_of_ranged_shapes(device):
    b = Builder()
    x, template = b.input(create_ramp(9), ["n"]), b.input(create_ramp(9), ["m"])
    modes = [("asymmetric", "floor"), ("half_pixel", "round_prefer_ceil"), ("half_pixel_symmetric", "ceil")]
    outputs = [add_resize(b, x, *mode, scales=np.float32([scale])) for mode in modes for scale in (1 / 3, 1.6)]
    model = b.model(*outputs, *[add_resize(b, x, *mode, sizes=b.Shape(template)) for mode in modes])
    session = ingot.InferenceSession(model, device=device, shapes={x: "3..120", template: "2..100"})
    for input_size, output_size in (120, 40), (14, 46), (21, 9), (3, 100):
        feeds = {x: create_ramp(input_size), template: create_ramp(output_size)}
        assert_all_equal(session.run(None, feeds), run_peer(model, feeds))


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [0, 1])
def test_nearest_grid_sample_at_ties(padding_mode, align_corners):
    b = Builder(20)
    x = b.input(create_ramp(42).reshape(1, 1, 6, 7) + 1)
    grid = b.input(np.stack(np.meshgrid(np.arange(-63, 64) / 42, np.arange(-45, 46) / 30), -1)[None].astype(np.float32))
    b.check(b.GridSample(x, grid, mode="nearest", padding_mode=padding_mode, align_corners=align_corners))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_grid_sample_repeats_the_border_at_huge_coordinates(mode):
    b = Builder(20)
    grid = np.float32([[[[1e9, -1], [-1e9, 1], [np.inf, 1e30]]]])
    y = b.GridSample(
        b.input(np.float32([[[[1, 2], [3, 4]]]])), b.input(grid), mode=mode, padding_mode="border", align_corners=1
    )
    np.testing.assert_allclose(ingot.evaluate(b.model(y), b.feeds)[0].ravel(), [2, 3, 4], rtol=1e-6)


@pytest.mark.parametrize("spatial_scale", [1.0, 0.5, 1 / 3])
def test_regions_of_interest(spatial_scale):
    b = Builder()
    x = b.input(b.random(2, 3, 9, 11))
    boxes = b.rng.integers(-6, 40, (30, 4)).astype(np.float32) / 2
    batch_indices = np.arange(30) % 2
    regions = b.input(np.column_stack([batch_indices, boxes]).astype(np.float32))
    sorted_boxes = b.input(np.sort(boxes.reshape(-1, 2, 2), 1).reshape(-1, 4))
    b.check(
        b.MaxRoiPool(x, regions, pooled_shape=[3, 7], spatial_scale=spatial_scale),
        b.RoiAlign(x, sorted_boxes, batch_indices, output_height=3, output_width=7, spatial_scale=spatial_scale),
    )
