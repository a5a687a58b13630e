"""Commands about what people are doing."""

import csv
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from trundle.cli.console import Config, make_app, progress, say
from trundle.cli.model_options import OnAny, Placing, need_pytorch, say_table
from trundle.errors import InputError

app = make_app("Train and measure the action network.")
Data = Annotated[Path, typer.Argument(metavar="DATA", help="A folder with `jhmdb` and `gmdcsa24`.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Training steps, for a quicker look.")]


def actions(
    video: Annotated[Path, typer.Argument(metavar="VIDEO", help="A video file.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.csv", help="A row per person and frame.")],
    annotated: Annotated[
        Path | None, typer.Option(metavar="FILE.mp4", help="Also write it with poses and labels.")
    ] = None,
    device: OnAny = Placing.AUTO,
    config: Config = None,
) -> None:
    """Say what each person in a video is doing."""
    from trundle.files.atomic import replacing_file
    from trundle.files.video import Video, writing_video
    from trundle.perception.actions.pipeline import ActionPipeline
    from trundle.report.annotation import annotate
    from trundle.settings import load_settings

    settings, source, counts, people = load_settings(config), Video(video), Counter[str](), set[int]()
    if annotated and annotated.resolve() == output.resolve():
        raise InputError("-o and --annotated name the same file. Give two.")
    with ExitStack() as resources:
        table = resources.enter_context(resources.enter_context(replacing_file(output, [video])).open("w", newline=""))
        write = annotated and resources.enter_context(writing_video(annotated, source.fps, source.size, [video]))
        pipeline, rows = (
            resources.enter_context(ActionPipeline(settings.actions, device.value)),
            csv.writer(table, lineterminator="\n"),
        )
        rows.writerow(["time", "person", "action", "probability"])
        for t, rgb in progress(source.frames(), "Watching", source.frame_count or None):
            found = sorted(pipeline.update(t, rgb), key=lambda pair: pair[0].person)
            rows.writerows([f"{t:.3f}", each.person, label.action, f"{label.probability:.3f}"] for each, label in found)
            counts.update(label.action for _, label in found)
            people.update(each.person for each, _ in found)
            if write:
                write(annotate(rgb, found))
    frames = ", ".join(f"{action} {count}" for action, count in counts.most_common())
    say(f"People: {len(people)}. Frames: {frames or 'nobody was found'}. Wrote {output}.")


@app.command()
def train(
    data: Data,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE.npz", help="The model to write.")],
    steps: Steps = None,
) -> None:
    """Train the six everyday classes, on the two public sets and on animated figures."""
    need_pytorch("Training")
    import numpy as np

    from trundle.files.atomic import replacing_file
    from trundle.training.actions import everyday
    from trundle.training.actions.gmdcsa import read_gmdcsa

    with replacing_file(output, [data]) as staged, staged.open("wb") as file:
        real = everyday.outdoor_clips(data, progress) + read_gmdcsa(data, progress)
        np.savez(file, allow_pickle=False, **everyday.train_everyday(real, steps or everyday.STEPS, progress).weights)
    say(f"Wrote {output}. To use it, set actions.model to that path.")


@app.command()
def evaluate(
    data: Data,
    only: Annotated[str | None, typer.Option(metavar="jhmdb|gmdcsa24", help="One of the two.")] = None,
    steps: Steps = None,
) -> None:
    """Train afresh and score: on JHMDB's three splits, and on GMDCSA24 with each subject left out."""
    need_pytorch("Evaluation")
    from trundle.training.actions import evaluation

    tables = {"jhmdb": evaluation.jhmdb_table, "gmdcsa24": evaluation.gmdcsa_table}
    if only is not None and only.lower() not in tables:
        raise InputError(f"--only is '{only}', but should be {' or '.join(tables)}.")
    for name in [only.lower()] if only else tables:
        say_table(tables[name](data, steps, progress))


@app.command()
def flops(
    model: Annotated[Path | None, typer.Argument(metavar="[FILE.npz]", help="Or the shipped one.")] = None,
) -> None:
    """Count each part's multiply-adds for one new frame of one person: over the whole window, and streaming."""
    from trundle.models.action_costs import action_costs
    from trundle.perception.actions.pipeline import load_action_network

    costs = action_costs(load_action_network(model))
    whole, streaming = (sum(each.values()) for each in (costs.whole_window, costs.streaming))
    rows = [
        (part, f"{count / 1e6:.3f}", f"{costs.streaming[part] / 1e6:.3f}") for part, count in costs.whole_window.items()
    ]
    total = ("all", f"{whole / 1e6:.0f}", f"{streaming / 1e6:.0f} ({streaming / whole:.2%})")
    say_table([("Millions", "Whole window", "Streaming"), *rows, total])
    say("Apart from these: " + ", ".join(f"{name} {count / 1e6:.0f}" for name, count in costs.apart.items()) + ".")
