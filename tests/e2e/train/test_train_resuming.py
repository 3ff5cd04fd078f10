"""A run that is interrupted ends as one that is left alone."""

import fcntl
import json
import os
import re
import signal
import zlib
from pathlib import Path

import made_up_data
import pytest
from harness import PATIENCE, Muster, wait_until
from safetensors.numpy import load_file
from trainer_ranks import Trainer, bytes_of, epochs_in

ANOTHER_FOLDER = "; change that back, or use another checkpoint folder"


def interrupt(trainer: Trainer, ranks: int, options: list, how: signal.Signals) -> list[int]:
    """Signals the last rank once there is a new checkpoint, and returns all exit codes.

    Rank 0 writes to a small pipe that is not read till then, so the run cannot end too soon.
    """
    before = trainer.saved()[-1:]
    read_end, write_end = os.pipe()
    fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, 4096)
    with open(read_end) as output:
        first = trainer.as_rank(0, ranks).popen(trainer.command(*options), stdout=write_end)
        os.close(write_end)
        others = [trainer.start(rank, ranks, *options).process for rank in range(1, ranks)]
        wait_until(lambda: trainer.saved()[-1:] > before, "a new checkpoint")
        others[-1].send_signal(how)
        printed = output.read()
    if how == signal.SIGTERM:
        assert printed.endswith(f"stopped by SIGTERM after step {trainer.saved_steps()[-1]}\n")
    return [process.wait(PATIENCE) for process in (first, *others)]


@pytest.mark.usefixtures("points")
@pytest.mark.parametrize(
    ("ranks", "settings"),
    [(2, "--batch-size 12 --optimizer sgd --momentum 0.9 --lr 0.01"), (3, "--batch-size 8")],
    ids=["sgd-on-2", "adamw-on-3"],
)
def test_a_run_that_is_killed_and_stopped_ends_bit_identical(
    trainer: Trainer, scripts: Path, ranks: int, settings: str
):
    # An epoch has three steps, of which the last has one sample.
    schedule = "--epochs 160 --accumulate 2 --schedule cosine --warmup-steps 20 --clip-norm 1"
    options = ["--model", scripts / "noisy.pt", schedule, settings]
    left_alone, *_ = trainer.run(ranks, *options)
    expected = bytes_of(trainer.saved()[-1])

    trainer.start_afresh()
    options.append("--checkpoint-every 19")
    assert interrupt(trainer, ranks, options, signal.SIGKILL) == [1] * (ranks - 1) + [-9]
    assert interrupt(trainer, ranks, options, signal.SIGTERM) == [143] * ranks
    newest = trainer.saved()[-1]
    resumed, *_ = trainer.run(ranks, *options)

    assert f"resuming from {newest}\n" in resumed.out
    assert bytes_of(trainer.saved()[-1]) == expected
    epochs = epochs_in(resumed.out)
    assert 1 < len(epochs) < 160
    assert epochs == epochs_in(left_alone.out)[-len(epochs) :]


@pytest.mark.usefixtures("points")
def test_a_restarted_job_resumes_by_itself(trainer: Trainer, muster: Muster, scripts: Path):
    runtime = {
        "model": str(scripts / "noisy.pt"),
        "data": str(trainer.data),
        "epochs": 400,
        "batchSize": 6,
        "accumulate": 2,
        "optimizer": {"schedule": "cosine"},
        "checkpoint": {"everySteps": 47},
    }
    spec = {"runtime": runtime, "ranksPerNode": 2, "failurePolicy": {"maxRestarts": 1}}
    muster.run(checkpointDir=str(trainer.checkpoints), **spec)
    expected = bytes_of(trainer.saved()[-1])

    trainer.start_afresh()
    run = muster.start("run", muster.job_file(checkpointDir=str(trainer.checkpoints), **spec))
    wait_until(trainer.saved, "the first checkpoint")
    next(p for p in muster.marker.processes() if p.name() == "muster-train").kill()
    result = run.finish()

    assert muster.status(result.id)["restarts"] == 1
    assert "resuming from " in result.out
    assert bytes_of(trainer.saved()[-1]) == expected


def test_a_damaged_checkpoint_gives_way_to_the_one_before(trainer: Trainer):
    options = "--model cnn --batch-size 12 --checkpoint-every 2"
    trainer.run(2, options)
    assert trainer.saved_steps() == [6, 8, 10]
    whole, cut, flipped = trainer.saved()
    expected = bytes_of(flipped)
    weights = bytearray(expected["model.safetensors"])
    weights[-1] ^= 1
    (flipped / "model.safetensors").write_bytes(weights)
    os.truncate(cut / "state.safetensors", 1000)

    first, _ = trainer.run(2, options)
    size = len(expected["state.safetensors"])
    assert first.err.splitlines() == [
        f"{path} is damaged ({damage}); it is now {path.name}.damaged, and {whole.name} is used"
        for path, damage in [
            (flipped, "model.safetensors fails its checksum"),
            (cut, f"state.safetensors has 1000 bytes, not {size}"),
        ]
    ]
    assert bytes_of(flipped) == expected


def test_more_epochs_go_on_and_a_finished_run_only_evaluates(trainer: Trainer):
    [left_alone] = trainer.run(1, "--epochs 3")
    expected = bytes_of(trainer.saved()[-1])
    trainer.start_afresh()
    trainer.run(1, "--epochs 1")
    trainer.run(1, "--epochs 3")
    [again] = trainer.run(1, "--epochs 3")

    assert "no steps are left to train\n" in again.out
    assert epochs_in(again.out) == epochs_in(left_alone.out)[-1:]
    assert trainer.saved_steps() == [2, 6]
    assert bytes_of(trainer.saved()[-1]) == expected


@pytest.mark.usefixtures("points")
def test_a_buffer_that_autocast_gave_another_type_is_resumed(trainer: Trainer, scripts: Path):
    options = ["--model", scripts / "replacing.pt", "--precision bf16 --epochs"]
    trainer.run(1, *options, 2)
    expected = bytes_of(trainer.saved()[-1])
    assert b'"BF16"' in expected["model.safetensors"]
    trainer.start_afresh()
    trainer.run(1, *options, 1)
    trainer.run(1, *options, 2)
    assert bytes_of(trainer.saved()[-1]) == expected


@pytest.mark.usefixtures("points")
def test_state_that_no_checkpoint_holds_gets_a_warning(trainer: Trainer, scripts: Path):
    [result] = trainer.run(1, "--model", scripts / "counting.pt")
    assert result.err.splitlines() == [
        f"muster-train: {scripts / 'counting.pt'}: its forward changes {name}, which is no buffer, "
        "so ranks do not share it and checkpoints lack it; use register_buffer"
        for name in ("calls", "total")
    ]


def test_other_ranks_may_share_the_same_joined_batch(trainer: Trainer, python):
    options = "--optimizer sgd --momentum 0.5 --lr 0.05 --batch-size"
    trainer.run(1, options, 24)
    expected = python.load("mlp", trainer.saved()[-1])
    trainer.start_afresh()
    trainer.run(2, options, "12 --max-steps 3")
    trainer.run(3, options, "8 --max-steps 7")
    trainer.run(1, options, "12 --accumulate 2")
    assert python.distance(python.load("mlp", trainer.saved()[-1]), expected) < 1e-6


def test_a_checkpoint_of_another_run_is_refused(trainer: Trainer):
    trainer.run(1)
    [checkpoint] = trainer.saved()
    before = bytes_of(checkpoint)
    for ranks, options, cause in [
        (1, "--model cnn", "model is mlp, but this run's is cnn"),
        (1, "--optimizer sgd", "optimizer is adamw, but this run's is sgd"),
        (1, "--seed 1", "seed is 0, but this run's is 1"),
        (2, "", "joined batch (ranks x batch size x accumulation) is 64, but this run's is 128"),
    ]:
        assert trainer.refusal(ranks, options) == f"{checkpoint}: its {cause}{ANOTHER_FOLDER}"
    trainer.use(made_up_data.images(train_samples=50))
    assert re.search(
        "its data is 97 training .*, but this run's is 50 training", trainer.refusal(1)
    )
    assert bytes_of(checkpoint) == before


def test_a_run_of_another_recipe_goes_on_only_when_told_to(trainer: Trainer):
    trainer.run(1)
    [checkpoint] = trainer.saved()
    fix = "; use another checkpoint folder, or set MUSTER_RESUME_CHANGED=1 to go on from this one"
    for options, cause in [
        ("--lr 1e-7", "its lr is 0.001, but this run's is 1e-07"),
        ("--epochs 3 --weight-decay 0", "its weightDecay is 0.01, but this run's is 0"),
        ("--schedule cosine", "its schedule is constant, but this run's is cosine"),
        ("--epochs 1", "it is past this run's last step, 2"),
    ]:
        assert trainer.refusal(1, options) == f"{checkpoint}: {cause}{fix}"
    [told] = trainer.run(1, "--epochs 3 --lr 0.0001", MUSTER_RESUME_CHANGED=1)
    assert f"resuming from {checkpoint}\n" in told.out
    assert trainer.saved_steps() == [4, 6]


def test_a_run_does_not_save_among_the_checkpoints_of_one_that_started_later(trainer: Trainer):
    trainer.run(1, "--lr 0.002")
    [theirs] = trainer.saved()
    trainer.start_afresh()
    options = "--epochs 1000000 --checkpoint-every 0"
    running = trainer.start(0, 1, options)
    running.wait_for_text("epoch 1/")
    theirs = theirs.rename(trainer.checkpoints / theirs.name)
    running.process.terminate()
    assert "its lr is 0.002, but this run's is 0.001" in running.finish(1).err
    assert trainer.saved() == [theirs]


def test_a_checkpoint_that_does_not_name_its_recipe_is_resumed(trainer: Trainer):
    def text_of(document: dict) -> str:
        return json.dumps(document, indent=2, sort_keys=True) + "\n"

    trainer.run(1)
    file = trainer.saved()[0] / "checkpoint.json"
    manifest = json.loads(file.read_text())
    del manifest["crc32"]
    manifest["values"] = {"epochLossSum": 1.5, "epochSamples": 97.0}
    file.write_text(text_of(manifest | {"crc32": zlib.crc32(text_of(manifest).encode())}))
    assert "resuming from" in trainer.run(1, "--epochs 3")[0].out


def test_a_folder_that_cannot_be_written_fails_all_ranks_before_they_train(trainer: Trainer):
    folder = trainer.muster.write("a file", "") / "checkpoints"
    assert trainer.refusal(2, "--epochs 1000000 --checkpoint-every 0 --checkpoint-dir", folder) == (
        f"{folder}: Not a directory; name a checkpoint folder that is writable"
    )


def test_a_checkpoint_is_as_documented(trainer: Trainer):
    trainer.run(2, "--batch-size 12 --max-steps 7")
    [checkpoint] = trainer.saved()
    files = bytes_of(checkpoint)
    manifest = json.loads(files.pop("checkpoint.json"))
    fields = ["format", "step", "epoch", "batch", "worldSize"]
    assert [manifest[field] for field in fields] == [1, 7, 2, 2, 2]
    assert manifest["values"]["pixelMean"] == pytest.approx(
        made_up_data.images()["train.inputs"].mean()
    )
    for name, content in files.items():
        assert manifest[Path(name).stem] == {"bytes": len(content), "crc32": zlib.crc32(content)}

    state = load_file(checkpoint / "state.safetensors")
    assert state["optimizer.output.bias.step"] == 7
    assert state["optimizer.output.weight.exp_avg_sq"].shape == (10, 512)
    first, second = state["rng.cpu"]
    assert (first != second).any()
