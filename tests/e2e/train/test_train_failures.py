"""What muster-train says when it cannot go on."""

import re
from pathlib import Path

import made_up_data
import pytest
from harness import Muster
from trainer_ranks import Trainer, last_line

SCRIPT_IT = "save it with torch.jit._script.script(model).save(PATH)"


def test_every_survivor_names_the_dead_rank(trainer: Trainer):
    ranks = [trainer.start(rank, 3, "--epochs 1000000") for rank in range(3)]
    ranks[0].wait_for_text("epoch 1/")
    ranks.pop(1).process.kill()
    for rank in ranks:
        assert re.match(r"muster-train: .*\(rank 1\)", last_line(rank.finish(1)))


def test_a_loss_that_is_not_finite_stops_all_ranks_at_one_step(trainer: Trainer):
    assert trainer.refusal(3, "--batch-size 8 --optimizer sgd --lr 1e30") == (
        "the loss is not finite at step 2; try a lower learning rate"
    )
    assert trainer.saved() == []


def test_weights_that_are_not_finite_are_never_saved(trainer: Trainer):
    options = "--optimizer sgd --lr 1e30 --weight-decay 1e30 --checkpoint-every 1"
    assert trainer.refusal(2, options) == (
        "first.bias is not finite after step 1, so no checkpoint is written; "
        "try a lower learning rate"
    )
    assert list(trainer.checkpoints.iterdir()) == []


def test_a_rank_with_other_data_says_so(trainer: Trainer, tmp_path: Path):
    arrays = made_up_data.images()
    arrays["train.inputs"][50, 3, 3] += 1
    other = made_up_data.write_idx(tmp_path / "other", arrays)
    first, second = trainer.start(0, 2), trainer.start(1, 2, "--data", other)
    samples = r"97 training and 101 test samples with checksum \d+"
    assert re.fullmatch(
        f"muster-train: {other}: {samples}, but rank 0 has {samples}; "
        "put the same files on every node",
        last_line(second.finish(1)),
    )
    assert "(rank 1)" in last_line(first.finish(1))


def test_a_rank_with_other_options_says_so(trainer: Trainer):
    first, second = trainer.start(0, 2), trainer.start(1, 2, "--lr 0.5")
    assert last_line(second.finish(1)) == (
        "muster-train: this rank's --lr is 0.5, but rank 0 has 0.001; "
        "give all ranks the same options"
    )
    first.finish(1)


def test_ranks_may_not_cut_one_joined_batch_in_different_ways(trainer: Trainer):
    first, second = trainer.start(0, 2), trainer.start(1, 2, "--batch-size 16 --accumulate 4")
    assert "this rank's --batch-size is 16, but rank 0 has 64" in last_line(second.finish(1))
    first.finish(1)


def test_bad_files_fail_without_waiting_for_other_ranks(trainer: Trainer, muster: Muster):
    def complaint(*options) -> str:
        return trainer.start(1, 2, *options).finish(1).err

    source = muster.write("model.py", "import torch")
    assert complaint("--model", source) == (
        f"muster-train: {source}: not a TorchScript file; {SCRIPT_IT}\n"
    )
    labels = trainer.data / "t10k-labels-idx1-ubyte"
    labels.unlink()
    assert complaint() == (
        f"muster-train: {labels}: no such file, with or without .gz; "
        "name a folder that holds MNIST's four IDX files\n"
    )
    trainer.use(made_up_data.points())
    trainer.data.write_bytes(trainer.data.read_bytes()[:-1])
    assert complaint() == (
        f"muster-train: {trainer.data}: truncated after 6335 of 6336 bytes of data; "
        "download or copy it again\n"
    )


def test_damaged_test_images_are_found_long_before_the_evaluation(trainer: Trainer):
    file = trainer.data / "t10k-images-idx3-ubyte.gz"
    file.write_bytes(file.read_bytes()[:-100])
    assert trainer.refusal(1, "--batch-size 2 --checkpoint-every 2").startswith(
        f"{file}: truncated"
    )
    assert trainer.saved() == []


@pytest.mark.usefixtures("points")
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("weights", rf"not a whole TorchScript file \(.*\); {re.escape(SCRIPT_IT)}"),
        ("pair", "its forward returns a Tuple; return one tensor"),
        ("double", r"0\.weight is of type Double; save model\.float\(\), .*"),
        ("frozen", "it has no parameter to train; save it without freezing it"),
    ],
    ids=lambda text: text[:7],
)
def test_a_model_that_cannot_be_trained(trainer: Trainer, scripts: Path, name: str, message: str):
    file = scripts / f"{name}.pt"
    assert re.fullmatch(f"{file}: {message}", trainer.refusal(1, "--model", file))


def test_a_model_that_does_not_suit_the_labels(trainer: Trainer, scripts: Path):
    arrays = made_up_data.points()
    arrays["test.targets"][40] = 3
    trainer.use(arrays)
    assert trainer.refusal(2, "--model", scripts / "plain.pt") == (
        f"{trainer.data}: test.targets: sample 40 has label 3; use labels from 0 to 2"
    )


def test_a_model_that_does_not_suit_the_inputs_is_the_jobs_verdict(
    trainer: Trainer, muster: Muster, scripts: Path
):
    model = scripts / "plain.pt"
    result = muster.run(runtime={"model": str(model), "data": str(trainer.data)}, code=1)
    verdict = muster.status(result.id)["verdict"]
    assert verdict["reason"] == "RankFailed"
    assert (
        f"{model}: its forward fails on Float inputs of shape [64, 1, 28, 28] (RuntimeError: "
    ) in verdict["message"]
    assert "mat1 and mat2 shapes cannot be multiplied" in verdict["message"]
