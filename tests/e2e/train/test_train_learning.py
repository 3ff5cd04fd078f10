"""muster-train learns what plain PyTorch learns, on any number of ranks."""

import math
from pathlib import Path

import made_up_data
import pytest
from harness import ROOT, Muster
from trainer_ranks import Trainer, epochs_in


def assert_same_metrics(output: str, expected: list[dict[str, float]]) -> None:
    # Lines have four decimals.
    assert epochs_in(output) == [pytest.approx(epoch, abs=1.1e-4) for epoch in expected]


def test_the_mlp(trainer: Trainer, python):
    first, _ = trainer.run(2, "--epochs 4 --seed 5")
    model = python.make("mlp", seed=5)
    assert_same_metrics(first.out, python.train(model, made_up_data.images(), "AdamW", [1e-3] * 4))
    # AdamW magnifies the rounding of gradients that are nearly 0.
    assert python.distance(python.load("mlp", trainer.saved()[-1]), model) < 5e-4


@pytest.mark.parametrize("threads", [1, 2])
def test_the_cnn(trainer: Trainer, python, threads: int):
    arrays = trainer.use(made_up_data.images(train_samples=2))
    options = "--model cnn --epochs 1 --optimizer sgd --lr 0.01"
    [result] = trainer.run(1, options, OMP_NUM_THREADS=threads)
    trained = python.load("cnn", trainer.saved()[-1])
    assert epochs_in(result.out)[0]["accuracy"] == round(
        python.score(trained, arrays)["accuracy"], 4
    )

    # Dropout makes the order of the two samples count.
    distances = []
    for order in ([0, 1], [1, 0]):
        ordered = arrays | {name: arrays[name][order] for name in ("train.inputs", "train.targets")}
        model = python.make("cnn")
        python.train(model, ordered, "SGD", [0.01])
        distances.append(python.distance(trained, model))
    assert min(distances) < 1e-5 < max(distances)


COSINE = [0.05, 0.1] + [0.05 * (1 + math.cos(math.pi * step / 4)) for step in range(4)]


@pytest.mark.parametrize(
    ("name", "data", "ranks", "options", "reference"),
    [
        pytest.param(
            "plain",
            made_up_data.points,
            2,
            "--optimizer sgd --lr 0.1 --momentum 0.9 --weight-decay 0.1 --clip-norm 0.1"
            " --schedule cosine --warmup-steps 2 --batch-size 16 --accumulate 4",
            dict(optimizer="SGD", rates=COSINE, momentum=0.9, weight_decay=0.1, clip_norm=0.1),
            id="sgd-clipped-accumulated",
        ),
        pytest.param(
            "plain",
            made_up_data.curves,
            3,
            "--loss mse --lr 0.01 --weight-decay 0.3",
            dict(optimizer="AdamW", rates=[0.01] * 6, weight_decay=0.3),
            id="mse",
        ),
        pytest.param(
            "statistics",
            made_up_data.points,
            1,
            "--optimizer sgd --lr 0.1 --batch-size 100",
            dict(optimizer="SGD", rates=[0.1] * 6),
            id="buffers",
        ),
        pytest.param(
            "tied",
            made_up_data.sentences,
            2,
            "--lr 0.01",
            dict(optimizer="AdamW", rates=[0.01] * 6),
            id="tokens-and-tied-weights",
        ),
    ],
)
def test_a_torchscript_model(trainer, python, scripts, name, data, ranks, options, reference):
    arrays = trainer.use(data())
    first, *_ = trainer.run(ranks, "--epochs 6 --model", scripts / f"{name}.pt", options)
    model = python.make(name)
    assert_same_metrics(first.out, python.train(model, arrays, **reference))
    assert python.distance(python.load(name, trainer.saved()[-1]), model) < 1e-5


def test_bf16_is_pythons_autocast(trainer: Trainer, python, scripts: Path, points):
    options = "--epochs 3 --batch-size 100 --optimizer sgd --lr 1 --precision bf16"
    trainer.run(1, options, "--model", scripts / "plain.pt")
    trained = python.load("plain", trainer.saved()[-1])
    distances = {}
    for bf16 in (True, False):
        model = python.make("plain")
        python.train(model, points, "SGD", [1.0] * 3, bf16=bf16)
        distances[bf16] = python.distance(trained, model)
    assert distances[True] < distances[False] / 4


def test_the_cnn_learns_in_bf16(trainer: Trainer):
    first, _ = trainer.run(2, "--model cnn --precision bf16 --epochs 3 --batch-size 12")
    losses = [epoch["loss"] for epoch in epochs_in(first.out)]
    assert losses[-1] < 0.8 * losses[0]


def test_ranks_learn_what_one_rank_learns_on_the_joined_batch(trainer: Trainer, python):
    options = "--epochs 4 --optimizer sgd --lr 0.05 --batch-size"
    [alone] = trainer.run(1, options, 24)
    expected, weights = epochs_in(alone.out), python.load("mlp", trainer.saved()[-1])
    assert expected[-1]["loss"] < 0.9 * expected[0]["loss"]

    for ranks, batch in [(2, "12"), (3, "4 --accumulate 2")]:
        trainer.start_afresh()
        first, *_ = trainer.run(ranks, options, batch)
        assert_same_metrics(first.out, expected)
        assert python.distance(python.load("mlp", trainer.saved()[-1]), weights) < 1e-6


def test_max_steps_ends_an_epoch_early_and_the_test_split_is_optional(trainer: Trainer):
    trainer.use({name: a for name, a in made_up_data.images().items() if name.startswith("train")})
    [result] = trainer.run(1, "--batch-size 24 --max-steps 7")
    assert result.out.splitlines()[-1].startswith("epoch 2/2 step=7 ")
    assert [list(epoch) for epoch in epochs_in(result.out)] == [["loss"], ["loss"]]


@pytest.mark.slow
@pytest.mark.skipif(
    not Path("/usr/share/datasets/fashion-mnist").exists(),
    reason="dataset-fashion-mnist is not installed",
)
@pytest.mark.usefixtures("trainer")
def test_the_cnn_example_reaches_its_accuracy(muster: Muster):
    run = muster.start("run", ROOT / "examples/fashion-mnist-cnn.yaml")
    run.process.wait(timeout=1200)
    assert muster.status(run.finish().id)["metrics"]["accuracy"] >= 0.90


def test_a_parameter_that_is_a_slice_of_another_tensor_learns(trainer, python, scripts, points):
    trainer.run(1, "--model", scripts / "sliced.pt", "--epochs 3 --batch-size 97 --lr 0.01")
    expected = python.make("sliced")
    python.train(expected, points, "AdamW", [0.01] * 3)
    assert python.distance(python.load("sliced", trainer.saved()[-1]), expected) < 1e-5
