"""The operators of ai.onnx.ml against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx import numpy_helper
from onnx_builder import Builder, assert_all_close, run_compiled, run_peer

import ingot

ML = {"domain": "ai.onnx.ml"}
BRANCH_MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
FEATURE_COUNT = 5


def create_floats(b, count):
    return b.random(count).tolist()


def add_features(b, dtype=np.float32):
    """Small integers, which often equal a threshold, and some NaN."""
    features = b.rng.integers(-3, 4, (40, FEATURE_COUNT)).astype(dtype)
    if features.dtype.kind == "f":
        features[b.rng.random(features.shape) < 0.1] = np.nan
    return b.input(features)


def create_trees(b, prefix, tree_count, depth, create_leaf, modes=BRANCH_MODES, leaf_probability=0.15):
    """`create_leaf()` gives a leaf's (target, weight) pairs."""
    nodes, weights = [], []
    for tree_id in range(tree_count):
        depths = [0]
        for node_id, node_depth in enumerate(depths):
            if node_depth == depth or b.rng.random() < leaf_probability:
                nodes.append((tree_id, node_id, "LEAF", 0, 0))
                weights += [(tree_id, node_id, int(target), float(weight)) for target, weight in create_leaf()]
            else:
                nodes.append((tree_id, node_id, modes[b.rng.integers(len(modes))], len(depths), len(depths) + 1))
                depths += [node_depth + 1] * 2
    node_names = [f"nodes_{name}" for name in ("treeids", "nodeids", "modes", "truenodeids", "falsenodeids")]
    weight_names = [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return {
        **dict(zip(node_names, zip(*nodes, strict=True), strict=True)),
        **dict(zip(weight_names, zip(*weights, strict=True), strict=True)),
        "nodes_featureids": b.rng.integers(0, FEATURE_COUNT, len(nodes)).tolist(),
        "nodes_values": np.float32(b.rng.integers(-3, 4, len(nodes))).tolist(),
        "nodes_missing_value_tracks_true": b.rng.integers(0, 2, len(nodes)).tolist(),
        "nodes_hitrates": [1.0] * len(nodes),
        **ML,
    }


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("shape", [(4, 3), (3,)])
def test_feature_transforms(dtype, shape):
    b = Builder(ml_opset=3)
    values = b.rng.integers(-3, 4, shape).astype(dtype)
    if len(shape) == 2:
        values[0] = 0
    x = b.input(values)
    b.check(
        b.Scaler(x, offset=create_floats(b, 3), scale=create_floats(b, 3), **ML),
        b.Scaler(x, offset=[1.5], scale=[2.0], **ML),
        *[b.Normalizer(x, norm=norm, **ML) for norm in ("MAX", "L1", "L2")],
        b.ArrayFeatureExtractor(x, b.input([[2, 0], [1, 1]]), **ML),
        b.FeatureVectorizer(x, x, inputdimensions=[2, 4], **ML),
        b.OneHotEncoder(x, cats_int64s=[2, -1, 0], **ML),
    )


def test_imputing_binarizing_and_label_encoding():
    b = Builder(ml_opset=4)
    floats, integers = add_features(b), add_features(b, np.int64)
    tensors = {
        "keys_tensor": np.int64([1, 2]),
        "values_tensor": np.float64([0.5, 7]),
        "default_tensor": np.float64([9]),
    }
    imputed = b.Imputer(floats, imputed_value_floats=create_floats(b, FEATURE_COUNT), replaced_value_float=np.nan, **ML)
    b.check(
        imputed,
        b.Imputer(floats, imputed_value_floats=[9.0], **ML),
        b.Imputer(integers, imputed_value_int64s=[2**40 + 1], replaced_value_int64=-1, **ML),
        b.Binarizer(imputed, threshold=1.0, **ML),
        b.LabelEncoder(floats, keys_floats=[1.0, np.nan], values_int64s=[5, 6], **ML),
        b.LabelEncoder(integers, keys_int64s=[3, -2], values_floats=[0.5, 6.0], default_float=2.0, **ML),
        b.LabelEncoder(integers, **{name: numpy_helper.from_array(array) for name, array in tensors.items()}, **ML),
    )


def test_an_unknown_category_fails_the_run_unless_zeros_is_set():
    b = Builder(ml_opset=3)
    x = b.input([4, 2])
    session = ingot.InferenceSession(b.model(b.OneHotEncoder(x, cats_int64s=[2, 4], zeros=0, **ML)))
    assert session.run(None, b.feeds)[0].tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ingot.Error, match="OneHotEncoder"):
        session.run(None, {x: np.int64([4, 3])})


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"])
def test_linear_models(transform):
    b = Builder(ml_opset=3)
    x = b.input(b.rng.random((20, 4), np.float32))

    def create_attributes(row_count):
        coefficients, intercepts = b.rng.uniform(-0.1, 0.1, row_count * 4), b.rng.uniform(0.4, 0.6, row_count)
        offset = 0 if transform == "PROBIT" else 0.5
        return {"coefficients": coefficients, "intercepts": intercepts - offset, "post_transform": transform} | ML

    shapes = [(3, [7, 8, 9]), (2, [5, -5])] + ([(1, [4, 2])] if transform in ("NONE", "LOGISTIC") else [])
    outputs = [b.LinearRegressor(x, targets=3, **create_attributes(3))]
    for row_count, labels in shapes:
        outputs += b.LinearClassifier(
            x, classlabels_ints=labels, multi_class=1, outputs=2, **create_attributes(row_count)
        )
    b.check(*outputs)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_support_vector_machines(kernel):
    b = Builder(ml_opset=3)
    x = b.input(b.random(20, 4))
    common = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3.0], "support_vectors": create_floats(b, 7 * 4)} | ML
    outputs = [
        b.SVMRegressor(x, n_supports=7, coefficients=create_floats(b, 7), rho=[0.2], one_class=one_class, **common)
        for one_class in (0, 1)
    ]
    for vector_counts, has_probabilities in itertools.product(([3, 4], [2, 1, 3, 1]), (False, True)):
        class_count = len(vector_counts)
        names = ["rho", "prob_a", "prob_b"] if has_probabilities else ["rho"]
        outputs += b.SVMClassifier(
            x,
            vectors_per_class=vector_counts,
            classlabels_ints=[9, 4, 6, 1][:class_count],
            coefficients=create_floats(b, 7 * (class_count - 1)),
            outputs=2,
            **{name: create_floats(b, class_count * (class_count - 1) // 2) for name in names},
            **common,
        )
    b.check(*outputs, run=run_compiled if kernel == "RBF" else ingot.evaluate)


@pytest.mark.parametrize("aggregation", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tree_regressors(aggregation, dtype):
    b = Builder(ml_opset=3)
    x = add_features(b, dtype)
    for target_count, depth in (1, 5), (4, 3), (2, 0):

        def create_leaf(target_count=target_count):
            return [(target, b.rng.normal()) for target in b.rng.permutation(target_count)[: b.rng.integers(1, 3)]]

        attributes = create_trees(b, "target", 3, depth, create_leaf) | {
            "n_targets": target_count,
            "aggregate_function": aggregation,
        }
        base_values = b.random(target_count)
        y = b.TreeEnsembleRegressor(x, base_values=base_values.tolist(), **attributes)
        # ONNX Runtime drops the base value of a target that no leaf has a weight for; the specification does not.
        expected = run_peer(b.model(b.Add(b.TreeEnsembleRegressor(x, **attributes), base_values)), b.feeds)
        assert_all_close(ingot.evaluate(b.model(y), b.feeds), expected)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
def test_tree_classifiers(transform):
    b = Builder(ml_opset=3)
    x, outputs = add_features(b), []
    variants = [
        ([3, 1, 2], lambda: enumerate(b.rng.dirichlet([1] * 3) / 4), {}),
        ([3, 1, 2], lambda: [(b.rng.integers(3), b.rng.normal())], {"base_values": [0.1, -0.2, 0.3]}),
        ([3, 1, 2], lambda: [(b.rng.integers(3), -b.rng.random())], {}),
        ([5, 8], lambda: [(0, b.rng.random() / 4)], {}),
        ([5, 8], lambda: [(0, b.rng.normal())], {}),
        ([5, 8], lambda: [(0, b.rng.normal())], {"base_values": [0.3]}),
        ([5, 8], lambda: [(1, b.rng.normal())], {}),
    ]
    for labels, create_leaf, attributes in variants:
        attributes = attributes | create_trees(b, "class", 4, 4, create_leaf)
        outputs += b.TreeEnsembleClassifier(
            x, classlabels_int64s=labels, post_transform=transform, outputs=2, **attributes
        )
    b.check(*outputs)


def test_a_large_forest_compiles_to_a_size_linear_in_its_nodes():
    b = Builder(ml_opset=3)
    attributes = create_trees(b, "class", 300, 9, lambda: [(b.rng.integers(50), b.rng.normal())], ["BRANCH_LEQ"], 0.08)
    features = b.random(8, FEATURE_COUNT) * 2
    x = b.input(features, ["samples", FEATURE_COUNT])
    model = b.model(
        *b.TreeEnsembleClassifier(x, classlabels_int64s=range(50), post_transform="SOFTMAX", outputs=2, **attributes)
    )
    network = ingot.compile(model, shapes={x: f"1..8x{FEATURE_COUNT}"})
    node_count = len(attributes["nodes_modes"])
    assert node_count > 100_000
    assert len(network) < 32 * node_count
    for feeds in {x: features}, {x: features[:1]}:
        assert_all_close(run_compiled(network, feeds), run_peer(model, feeds))


@pytest.mark.parametrize("tracks_true", [0, 1])
def test_set_membership(tracks_true):
    b = Builder(ml_opset=5)
    values, members = np.float32([*range(12), np.nan]), [7, 2, 9, 3, 5]
    tensors = {"nodes_modes": np.uint8([6]), "nodes_splits": np.float32([0]), "leaf_weights": np.float32([1, 0])}
    tensors["membership_values"] = np.float32([*members, np.nan])
    y = b.TreeEnsemble(
        b.input(values[:, None]),
        n_targets=1,
        leaf_targetids=[0, 0],
        nodes_missing_value_tracks_true=[tracks_true],
        **{name: [0] for name in ("tree_roots", "nodes_featureids", "nodes_truenodeids")},
        **{name: [1] for name in ("nodes_trueleafs", "nodes_falseleafs", "nodes_falsenodeids")},
        **{name: numpy_helper.from_array(array) for name, array in tensors.items()},
        **ML,
    )
    assert ingot.evaluate(b.model(y), b.feeds)[0].ravel().tolist() == [*np.isin(range(12), members), tracks_true]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {
                "nodes_modes": ["BRANCH_LT", "BRANCH_LT", "LEAF"],
                "nodes_truenodeids": [1, 1, 0],
                "nodes_falsenodeids": [2, 2, 0],
            },
            "cycle",
        ),
        ({"nodes_truenodeids": [7, 0, 0]}, "tree 0 has no node 7"),
        ({"nodes_featureids": [5, 0, 0]}, r"feature index 5 is out of range \[0, 5\)"),
        ({"target_ids": [0, 1]}, "target index 1"),
        ({"nodes_values": [0.0]}, "'nodes_values' must have 3 values"),
        ({"nodes_modes": ["BRANCH_NEAR", "LEAF", "LEAF"]}, "BRANCH_NEAR"),
    ],
)
def test_malformed_trees_are_rejected(changes, message):
    b = Builder(ml_opset=3)
    attributes = create_trees(b, "target", 1, 1, lambda: [(0, 1)], leaf_probability=0) | changes
    with pytest.raises(ingot.Error, match=message):
        ingot.evaluate(b.model(b.TreeEnsembleRegressor(add_features(b), n_targets=1, **attributes)), b.feeds)


def test_zip_map_gives_a_tensor_that_is_indexed_as_its_maps_are():
    b = Builder(ml_opset=3)
    x = b.input(b.random(2, 3))
    model = b.model(b.ZipMap(x, classlabels_int64s=[0, 1, 2], **ML))
    (actual,), (expected,) = ingot.evaluate(model, b.feeds), run_peer(model, b.feeds)
    assert [dict(enumerate(row)) for row in actual] == expected
    for labels in {"classlabels_int64s": [1, 2, 3]}, {"classlabels_strings": ["a", "b", "c"]}:
        with pytest.raises(ingot.Error, match="'zipmap': False"):
            ingot.evaluate(b.model(b.ZipMap(x, **labels, **ML)), b.feeds)


def test_string_labels_are_rejected_with_advice():
    b = Builder(ml_opset=3)
    outputs = b.LinearClassifier(
        b.input(b.random(1, 1)), coefficients=[1.0, 2.0], classlabels_strings=["a", "b"], outputs=2, **ML
    )
    with pytest.raises(ingot.Error, match="fit the model on integer labels"):
        ingot.evaluate(b.model(*outputs), b.feeds)
