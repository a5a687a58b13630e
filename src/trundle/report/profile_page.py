"""The page of `model profile`: each network as a drawn graph of its kernels, side by side."""

from pathlib import Path

from trundle.files.atomic import replacing_file
from trundle.models.profile import Profile
from trundle.report.drawing import render


def write_profile_page(path: Path, profiles: list[Profile], inputs: list[Path]) -> None:
    slowest_ms = max((kernel.time_ms for each in profiles for kernel in each.kernels), default=0.0)
    title = "Profile of " + " and ".join(each.name for each in profiles)
    with replacing_file(path, inputs) as staged:
        page = render("profile.html", title=title, profiles=profiles, slowest_ms=max(slowest_ms, 1e-6))
        staged.write_text(page, encoding="utf-8")
